package param

import (
	"cmp"
	"crypto/sha1"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/reply"
)

const dnsLabel = `[a-zA-Z0-9]([a-zA-Z0-9\-]*[a-zA-Z0-9])?`

// The formats that several operations share.
var (
	VMID        = Int.Format(matches(`[1-9][0-9]{2,8}`, "value does not look like a valid VM ID"))
	VMIDs       = String.Format(VMID.format).List()
	DNSName     = Formatted(`(`+dnsLabel+`\.)*`+dnsLabel, "value does not look like a valid DNS name")
	Address     = Formatted(`(`+dnsLabel+`\.)*`+dnsLabel+`|[0-9a-fA-F:.]+`, "value does not look like a valid address: %s")
	Node        = Formatted(dnsLabel, "value does not look like a valid node name")
	ConfigID    = Formatted(`(?i)[a-z][a-z0-9_-]+`, "invalid configuration ID '%s'")
	StorageID   = Formatted(`(?i)[a-z][a-z0-9\-_.]*[a-z0-9]`, "storage ID '%s' contains illegal characters")
	VolumeID    = Formatted(`(?i)[a-z][a-z0-9\-_.]*[a-z0-9]:.+`, "unable to parse volume ID '%s'")
	DriveFile   = Formatted(`(?i)[a-z][a-z0-9\-_.]*[a-z0-9]:.+|none|cdrom|/.*`, "unable to parse volume ID '%s'")
	BridgeID    = Formatted(`[-_.\w]+`, "invalid bridge ID '%s'")
	Tags        = Formatted(`(?i)[a-z0-9_][a-z0-9_\-+.]*`, "invalid characters in tag").List()
	URLEncoded  = Formatted(`[-%a-zA-Z0-9_.!~*'()]*`, "invalid urlencoded string: %s")
	MAC         = Formatted(`(?i)[a-f0-9][02468ace](:[a-f0-9]{2}){5}`, "value does not look like a valid unicast MAC address")
	DiskSize    = Formatted(`\d+(\.\d+)?([KMGT](iB)?)?`, "value does not look like a valid disk size")
	RoleID      = Formatted(`[A-Za-z0-9.\-_]+`, "role name '%s' contains invalid characters")
	GroupID     = Formatted(`[A-Za-z0-9.\-_]+`, "group name '%s' contains invalid characters")
	UserID      = String.Format(CheckUserID).MaxLength(64)
	TokenID     = Formatted(`[^\s:/]+@`+Realm+`!`+Realm, "value '%s' does not look like a valid token ID")
	Content     = Formatted(`images|rootdir|vztmpl|iso|backup|snippets|import|none`, "invalid content type '%s'")
	PoolID      = String.Format(checkPoolID)
	IP          = parsed(netip.ParseAddr, "value does not look like a valid IP address")
	CIDR        = parsed(netip.ParsePrefix, "value does not look like a valid CIDR network")
	IPv4        = String.Format(address(false, "value does not look like a valid IPv4 address"))
	IPv6        = String.Format(address(true, "value does not look like a valid IPv6 address"))
	IPv4Config  = String.Format(prefixOr(false, "value does not look like a valid ipv4 network configuration", "dhcp", "manual"))
	IPv6Config  = String.Format(prefixOr(true, "value does not look like a valid ipv6 network configuration", "dhcp", "manual", "auto"))
	Email       = Formatted(`|[\w+\-~]+(\.[\w+\-~]+)*@[a-zA-Z0-9\-]+(\.[a-zA-Z0-9\-]+)*`, "value does not look like a valid email address")
	GivenDigest = String.MaxLength(40)
)

var (
	HAResourceOrVMID = Formatted(`[a-z]+:\S+|\d+`, "value does not look like a valid ha resource id")
	HAResources      = Formatted(`[a-z]+:\S+`, "value does not look like a valid ha resource id").List()
	HANodes          = Formatted(dnsLabel+`(:\d+)?`, "value does not look like a valid ha node").List()
)

// Realm is the pattern of a realm's name, and also of a token's.
const Realm = `[A-Za-z][A-Za-z0-9.\-_]+`

var CheckUserID = matches(`[^\s:/]+@`+Realm, "value '%s' does not look like a valid user name")

var checkPoolName = matches(`[A-Za-z0-9.\-_]+(/[A-Za-z0-9.\-_]+)*`, "pool name '%s' contains invalid characters")

func checkPoolID(id string) error {
	if strings.Count(id, "/") > 2 {
		return fmt.Errorf("pool name '%s' nested too deeply (max levels = 3)", id)
	}
	return checkPoolName(id)
}

// Formatted is a named format: a mismatch gets the message, with the value in place of %s.
func Formatted(pattern, message string) Spec { return String.Format(matches(pattern, message)) }

func matches(pattern, message string) func(string) error {
	whole := regexp.MustCompile(`^(?:` + pattern + `)$`)
	return func(value string) error {
		if whole.MatchString(value) {
			return nil
		}
		return errors.New(strings.Replace(message, "%s", value, 1))
	}
}

func parsed[T any](parse func(string) (T, error), message string) Spec {
	return String.Format(func(value string) error {
		if _, err := parse(value); err != nil {
			return errors.New(message)
		}
		return nil
	})
}

func address(v6 bool, message string) func(string) error {
	return func(value string) error {
		if a, err := netip.ParseAddr(value); err != nil || a.Is6() != v6 {
			return errors.New(message)
		}
		return nil
	}
}

func prefixOr(v6 bool, message string, words ...string) func(string) error {
	return func(value string) error {
		if p, err := netip.ParsePrefix(value); (err == nil && p.Addr().Is6() == v6) || slices.Contains(words, value) {
			return nil
		}
		return errors.New(message)
	}
}

const sizeUnits = "KMGT"

// ParseSize reads "3.5G" as bytes. Anything that is not a size is 0.
func ParseSize(text string) int64 {
	text = strings.TrimSuffix(text, "iB")
	digits := strings.TrimRight(text, sizeUnits)
	n, _ := strconv.ParseFloat(digits, 64)
	if unit := text[len(digits):]; unit != "" {
		n *= float64(int64(1) << (10 * (strings.Index(sizeUnits, unit) + 1)))
	}
	return int64(n)
}

// FormatSize writes bytes in the largest unit that divides them.
func FormatSize(bytes int64) string {
	unit := ""
	for _, next := range sizeUnits {
		if bytes%1024 != 0 {
			break
		}
		bytes, unit = bytes/1024, string(next)
	}
	return strconv.FormatInt(bytes, 10) + unit
}

// Section is keys and values as Proxmox stores them.
type Section map[string]string

func (c Section) Flag(key string) bool { return c[key] == "1" }

// AddTo completes a reply with the values, typed as their options say.
func (c Section) AddTo(o reply.Object, options Set) reply.Object {
	for key, value := range c {
		o[key] = Typed(options, key, value)
	}
	return o
}

// Digest relies on fmt printing maps in key order.
func Digest(parts ...any) string { return fmt.Sprintf("%x", sha1.Sum(fmt.Append(nil, parts...))) }

func CheckUnmodified(given, current string) error {
	if given != "" && given != current {
		return reply.Fail("detected modified configuration - file changed by other user? Try again.")
	}
	return nil
}

// Typed turns a stored value into a JSON number where its schema says that it is one.
func Typed(set Set, key, value string) any {
	if kind := set[key].Type; kind == "boolean" || kind == "integer" {
		return Atoi(value)
	}
	return value
}

// Atoi reads a number that has been checked. Absent is 0.
func Atoi(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func SortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func SortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

const (
	MiB = int64(1) << 20
	GiB = int64(1) << 30
)
