package proxmox

import (
	"errors"
	"regexp"
	"strings"
)

var (
	// The name before the last @ may be an e-mail address.
	userID      = regexp.MustCompile(`^[^\s:/[:cntrl:]]+@[A-Za-z][A-Za-z0-9._-]+$`)
	tokenName   = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9._-]+$`)
	tokenSecret = regexp.MustCompile(`^[A-Za-z0-9-]+$`)
	tokenHeader = regexp.MustCompile(`(?i)^(Authorization:\s*)?PVEAPIToken[= ]`)
)

// ParseToken returns user@realm!name=secret from the forms in which it gets pasted. Errors never
// quote the text.
func ParseToken(text string) (string, error) {
	const form = "; write it as user@realm!name=secret"
	text = strings.ReplaceAll(tokenHeader.ReplaceAllString(trim(text), ""), `\!`, "!")
	bang := strings.LastIndex(text, "!")
	if bang < 0 {
		return "", errors.New("it lacks the token's id, with the user and a !" + form)
	}
	name, secret, _ := strings.Cut(text[bang+1:], "=")
	user, name, secret := trim(text[:bang]), trim(name), trim(secret)
	switch {
	case !userID.MatchString(user):
		return "", errors.New("its user lacks a realm such as @pve or @pam, or holds a space, ':' or '/'" + form)
	case secret == "":
		return "", errors.New("it lacks the secret" + form)
	case !tokenName.MatchString(name):
		return "", errors.New("the name after the ! must be a letter followed by letters, digits, '.', '-' or '_'" + form)
	case !tokenSecret.MatchString(secret):
		return "", errors.New("its secret is not the UUID that Proxmox showed when the token was made" + form)
	}
	return user + "!" + name + "=" + secret, nil
}

// ParseUsername returns user@realm. Errors never quote the text, which may be a misplaced token.
func ParseUsername(text string) (string, error) {
	text = trim(text)
	if strings.Contains(text[strings.LastIndex(text, "@")+1:], "!") {
		return "", errors.New("it is an API token's id; set api_token to user@realm!name=secret instead")
	}
	if !userID.MatchString(text) {
		return "", errors.New("it must be a user with its realm, such as root@pam or terraform@pve")
	}
	return text, nil
}

func tokenID(token string) string {
	return token[:max(strings.LastIndex(token, "="), 0)]
}
