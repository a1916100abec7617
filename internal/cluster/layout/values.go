package layout

import (
	"net/netip"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/input"
)

// The kinds of value that recur. Each may be unset, or not known until apply.
type (
	Text   = input.Value[string]
	Texts  = input.Value[[]string]
	Names  = input.Value[input.Set]
	Number = input.Value[int]
	Size   = input.Value[float64]
	Flag   = input.Value[bool]
)

// A result must not contradict the plan once its inputs are known, so a flag that depends on an unknown one is unknown too.
var yes, no, maybe = input.Of(true), input.Of(false), input.Later[bool]()

func or(flags ...Flag) Flag {
	switch {
	case slices.Contains(flags, yes):
		return yes
	case slices.Contains(flags, maybe):
		return maybe
	}
	return no
}

func and(a, b Flag) Flag { return not(or(not(a), not(b))) }

func not(flag Flag) Flag { return derive(flag, !flag.V) }

func isSet[T any](value input.Value[T]) Flag { return derive(value, value.Set) }

// derive returns a result that was worked out from a value. It is unknown if that value is.
func derive[From, To any](from input.Value[From], result To) input.Value[To] {
	return unknownIf(from.Unknown, result)
}

func unknownIf[T any](unknown bool, result T) input.Value[T] {
	if unknown {
		return input.Later[T]()
	}
	return input.Of(result)
}

// onlyIf returns the value if the condition holds, and otherwise leaves it unset.
func onlyIf[T any](condition Flag, value input.Value[T]) input.Value[T] {
	switch {
	case condition.Unknown && value.Set:
		return input.Later[T]()
	case condition.V:
		return value
	}
	return input.Value[T]{}
}

// differ is false while either text is unknown.
func differ(a, b Text) bool { return !a.Unknown && !b.Unknown && a != b }

// missingFrom returns the names that a limit lacks. One that is unset or unknown lacks none.
func missingFrom(names, limit Names) []string {
	return slices.DeleteFunc(slices.Clone(names.V), func(name string) bool { return !limit.Known() || slices.Contains(limit.V, name) })
}

// distinct keeps the first of equal elements.
func distinct[T comparable](list []T) []T {
	kept := []T{}
	for _, element := range list {
		if !slices.Contains(kept, element) {
			kept = append(kept, element)
		}
	}
	return kept
}

// listFirst keeps a list in a message short.
func listFirst(names []string) string {
	const most = 10
	if len(names) > most {
		return strings.Join(names[:most], ", ") + " and more"
	}
	return strings.Join(names, ", ")
}

// networkOf is invalid for an input that is unset, unknown or no IPv4 network.
func networkOf(text Text) netip.Prefix {
	if network, err := netip.ParsePrefix(text.V); err == nil && network.Addr().Is4() {
		return network.Masked()
	}
	return netip.Prefix{}
}

// addressOf is invalid for an input that is unset, unknown or no IPv4 address.
func addressOf(text Text) netip.Addr {
	if address, err := netip.ParseAddr(text.V); err == nil && address.Is4() {
		return address
	}
	return netip.Addr{}
}

// liesOutside tells that an address is no host address of the network. It is false while either is unknown.
func liesOutside(address, cidr Text) bool {
	host, network := addressOf(address), networkOf(cidr)
	if !host.IsValid() || !network.IsValid() {
		return false
	}
	ends := addressing.RangeOf(network)
	return !network.Contains(host) || host == ends.From || host == ends.To
}

// covers tells that an address lies in one of the CIDRs or ranges. What is neither covers nothing.
func covers(ranges []string, text string) bool {
	address, _ := netip.ParseAddr(text)
	return slices.ContainsFunc(ranges, func(text string) bool {
		if network, err := netip.ParsePrefix(text); err == nil {
			return addressing.RangeOf(network).Contains(address)
		}
		span, err := addressing.ParseRange(text)
		return err == nil && span.Contains(address)
	})
}
