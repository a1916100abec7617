// Package api is what a subject declares its operations with: routes, their permissions, and the call that a handler gets.
package api

import "terraform-provider-pve/internal/pvesim/core/param"

// Route is one API operation.
type Route struct {
	Pattern string // "GET /nodes/{node}/qemu"
	Params  param.Set
	// Allow runs before the parameters are checked, and not for root. Nil lets every user in.
	Allow  Permission
	Handle Handler
}

const (
	NodePath    = "/nodes/{node}"
	VMPath      = NodePath + "/qemu/{vmid}"
	StoragePath = NodePath + "/storage/{storage}"
)

// Handler answers a call with the data of its reply.
type Handler func(*Call) (any, error)

// On declares a route.
func On(pattern string, params param.Set, allow Permission, handle Handler) Route {
	return Route{pattern, params, allow, handle}
}

// LoginPattern is the one route that needs no credentials.
const LoginPattern = "POST /access/ticket"
