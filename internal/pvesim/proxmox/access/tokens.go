package access

import (
	"slices"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

func tokenRoutes() []api.Route {
	const tokens = "/access/users/{userid}/token"
	fields := param.Set{"comment": param.String, "expire": param.Int.Min(0), "privsep": param.Bool}
	changes := fields.With(param.Set{"delete": param.ConfigID.List().Since(9), "regenerate": param.Bool.Since(9)})
	return []api.Route{
		api.On("GET "+tokens, nil, selfOrOverUser, api.Finding(findUser, listTokens)),
		api.On("GET "+tokens+"/{tokenid}", nil, selfOrOverUser, api.Finding(tokenOfCall, readToken)),
		api.On("POST "+tokens+"/{tokenid}", fields, selfOrOverUser, api.Finding(findUser, createToken)),
		api.On("PUT "+tokens+"/{tokenid}", changes, selfOrOverUser, api.Finding(tokenOfCall, updateToken)),
		api.On("DELETE "+tokens+"/{tokenid}", nil, selfOrOverUser, api.Finding(tokenOfCall, deleteToken)),
	}
}

// selfOrOverUser does not count a token as its user.
func selfOrOverUser(c *api.Call) error {
	if c.User == c.Text("userid") || overUser("User.Modify")(c) == nil {
		return nil
	}
	return reply.Forbidden()
}

func tokenID(c *api.Call) string { return c.Text("userid") + "!" + c.Text("tokenid") }

func tokenOfCall(c *api.Call) (*acl.Token, error) { return findToken(c.Job.Cluster, tokenID(c)) }

func findToken(c *cluster.Cluster, id string) (*acl.Token, error) {
	if token := c.Access.Token(id); token != nil {
		return token, nil
	}
	user, name := acl.SplitToken(id)
	return nil, reply.Fail("no such token '%s' for user '%s'", name, user)
}

func describeToken(token *acl.Token) reply.Object {
	o := reply.Object{"expire": token.Expire, "privsep": reply.Bit(token.Separated)}
	reply.SetText(o, "comment", token.Comment)
	return o
}

func describeTokens(user *acl.User) []reply.Object {
	tokens := []reply.Object{}
	for _, name := range param.SortedKeys(user.Tokens) {
		o := describeToken(user.Tokens[name])
		o["tokenid"] = name
		tokens = append(tokens, o)
	}
	return tokens
}

func listTokens(_ *api.Call, user *acl.User) (any, error) {
	return describeTokens(user), nil
}

func readToken(_ *api.Call, token *acl.Token) (any, error) {
	return describeToken(token), nil
}

// fillToken applies the parameters and describes the result, echoing them as the text they came as.
func fillToken(c *api.Call, token *acl.Token) reply.Object {
	token.Separated = c.NumberOr("privsep", reply.Bit(token.Separated)) == 1
	token.Expire = int64(c.NumberOr("expire", int(token.Expire)))
	if c.Text("comment") != "" || (c.Has("comment") && c.Release >= 9) || slices.Contains(c.List("delete"), "comment") {
		token.Comment = c.Text("comment")
	}
	o := describeToken(token)
	reply.SetText(o, "privsep", c.Text("privsep"))
	reply.SetText(o, "expire", c.Text("expire"))
	return o
}

func createToken(c *api.Call, user *acl.User) (any, error) {
	if user.Tokens[c.Text("tokenid")] != nil {
		return nil, reply.BadParam("tokenid", "Token already exists.")
	}
	token := &acl.Token{Secret: uuid.NewString(), Separated: true}
	user.Tokens[c.Text("tokenid")] = token
	info := fillToken(c, token)
	if !c.Has("expire") {
		delete(info, "expire")
	}
	return reply.Object{"full-tokenid": tokenID(c), "value": token.Secret, "info": info}, nil
}

func updateToken(c *api.Call, token *acl.Token) (any, error) {
	for _, key := range c.List("delete") {
		if key != "comment" {
			return nil, reply.Fail("updating token info failed: %v", reply.BadParam("delete", "unknown option '%s'", key))
		}
	}
	o := fillToken(c, token)
	if c.Flag("regenerate") {
		token.Secret = uuid.NewString()
		o["full-tokenid"], o["value"] = tokenID(c), token.Secret
	}
	return o, nil
}

func deleteToken(c *api.Call, _ *acl.Token) (any, error) {
	delete(c.Access.Users[c.Text("userid")].Tokens, c.Text("tokenid"))
	c.Access.Revoke(func(e acl.Entry) bool { return e.Subject == tokenID(c) })
	return nil, nil
}
