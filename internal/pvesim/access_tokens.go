package pvesim

import (
	"slices"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/acl"
	"terraform-provider-pve/internal/pvesim/param"
)

func tokenRoutes() []route {
	const tokens = "/access/users/{userid}/token"
	fields := param.Set{"comment": param.String, "expire": param.Int.Min(0), "privsep": param.Bool}
	changes := fields.With(param.Set{"delete": param.ConfigID.List().Since(9), "regenerate": param.Bool.Since(9)})
	return []route{
		{"GET " + tokens, nil, selfOrOverUser, listTokens},
		{"GET " + tokens + "/{tokenid}", nil, selfOrOverUser, readToken},
		{"POST " + tokens + "/{tokenid}", fields, selfOrOverUser, createToken},
		{"PUT " + tokens + "/{tokenid}", changes, selfOrOverUser, updateToken},
		{"DELETE " + tokens + "/{tokenid}", nil, selfOrOverUser, deleteToken},
	}
}

// selfOrOverUser does not count a token as its user.
func selfOrOverUser(c *call) error {
	if c.user == c.text("userid") || overUser("User.Modify")(c) == nil {
		return nil
	}
	return forbidden()
}

func (c *call) tokenID() string { return c.text("userid") + "!" + c.text("tokenid") }

func (s *Server) findToken(id string) (*acl.Token, error) {
	if token := s.access.Token(id); token != nil {
		return token, nil
	}
	user, name := acl.SplitToken(id)
	return nil, fail("no such token '%s' for user '%s'", name, user)
}

func describeToken(token *acl.Token) object {
	o := object{"expire": token.Expire, "privsep": bit(token.Separated)}
	setText(o, "comment", token.Comment)
	return o
}

func describeTokens(user *acl.User) []object {
	tokens := []object{}
	for _, name := range sortedKeys(user.Tokens) {
		o := describeToken(user.Tokens[name])
		o["tokenid"] = name
		tokens = append(tokens, o)
	}
	return tokens
}

func listTokens(c *call) (any, error) {
	user, err := c.findUser()
	if err != nil {
		return nil, err
	}
	return describeTokens(user), nil
}

func readToken(c *call) (any, error) {
	token, err := c.findToken(c.tokenID())
	if err != nil {
		return nil, err
	}
	return describeToken(token), nil
}

// fillToken applies the parameters and describes the result, echoing them as the text they came as.
func (c *call) fillToken(token *acl.Token) object {
	token.Separated = c.numberOr("privsep", bit(token.Separated)) == 1
	token.Expire = int64(c.numberOr("expire", int(token.Expire)))
	if c.text("comment") != "" || (c.has("comment") && c.release >= 9) || slices.Contains(c.list("delete"), "comment") {
		token.Comment = c.text("comment")
	}
	o := describeToken(token)
	setText(o, "privsep", c.text("privsep"))
	setText(o, "expire", c.text("expire"))
	return o
}

func createToken(c *call) (any, error) {
	user, err := c.findUser()
	if err != nil {
		return nil, err
	}
	if user.Tokens[c.text("tokenid")] != nil {
		return nil, badParam("tokenid", "Token already exists.")
	}
	token := &acl.Token{Secret: uuid.NewString(), Separated: true}
	user.Tokens[c.text("tokenid")] = token
	info := c.fillToken(token)
	if !c.has("expire") {
		delete(info, "expire")
	}
	return object{"full-tokenid": c.tokenID(), "value": token.Secret, "info": info}, nil
}

func updateToken(c *call) (any, error) {
	token, err := c.findToken(c.tokenID())
	if err != nil {
		return nil, err
	}
	for _, key := range c.list("delete") {
		if key != "comment" {
			return nil, fail("updating token info failed: %v", badParam("delete", "unknown option '%s'", key))
		}
	}
	o := c.fillToken(token)
	if c.flag("regenerate") {
		token.Secret = uuid.NewString()
		o["full-tokenid"], o["value"] = c.tokenID(), token.Secret
	}
	return o, nil
}

func deleteToken(c *call) (any, error) {
	if _, err := c.findToken(c.tokenID()); err != nil {
		return nil, err
	}
	delete(c.access.Users[c.text("userid")].Tokens, c.text("tokenid"))
	c.access.Revoke(func(e acl.Entry) bool { return e.Subject == c.tokenID() })
	return nil, nil
}
