#!/bin/sh
# Sends replies out of the external NIC when their connection came in by it.
set -eu
nic='@NIC@' subnet='@SUBNET@' gateway='@GATEWAY@' vip='@VIP@'
# Calico clears tables up to 250. The bit is not kube-proxy's (0xc000), portmap's (0x2000),
# Calico's (0xffff0000), Cilium's (0xffff1f80) or KubeSpan's (0x60).
table=16900 mark=0x10

# rule PRIORITY SELECTOR... leaves that rule, spelled as ip prints it, alone at its priority.
# systemd-networkd removes the rules and routes of others, except those of the protocol "kernel".
rule() {
	priority=$1
	shift
	case $(ip -4 rule show priority "$priority") in
	"$priority:"?"$*" | "$priority:"?"$* ") return ;;
	esac
	while ip -4 rule delete priority "$priority" 2>/dev/null; do :; done
	[ $# -eq 0 ] || ip -4 rule add priority "$priority" "$@" protocol kernel
}

route() {
	# The way back to a client is by the first NIC, so a strict check would drop its packets.
	# The larger of this value and that of "all" counts.
	echo 2 >"/proc/sys/net/ipv4/conf/$nic/rp_filter"
	# Do not answer here for the addresses of other interfaces.
	echo 1 >"/proc/sys/net/ipv4/conf/$nic/arp_ignore"
	ip -4 route replace "$subnet" dev "$nic" table "$table" protocol kernel
	ip -4 route replace default via "$gateway" dev "$nic" onlink table "$table" protocol kernel
	# With src_valid_mark, a reply's source is checked as if a marked packet came in by this NIC.
	rule 16900 from all fwmark "$mark/$mark" iif "$nic" lookup main
	rule 16901 from all fwmark "$mark/$mark" lookup "$table"
	if [ -n "$vip" ]; then
		# This node's own pods reach the VIP too.
		rule 16902 from "$vip" lookup main suppress_prefixlength 0
		rule 16903 from "$vip" lookup "$table"
	else
		rule 16902
		rule 16903
	fi
}

# A translated reply is routed while its source is still the pod's, so only its connection tells
# where it belongs. Marks come before destination NAT, and after iptables' mangle table.
mark_connections() {
	nft -f - <<END
table ip pve_k8s_external
delete table ip pve_k8s_external
table ip pve_k8s_external {
	chain prerouting {
		type filter hook prerouting priority -140;
		iifname "$nic" ip daddr $subnet ct direction original ct mark set ct mark or $mark
		ct direction reply ct mark and $mark == $mark meta mark set meta mark or $mark
	}
	chain output {
		type route hook output priority -140;
		ct direction reply ct mark and $mark == $mark meta mark set meta mark or $mark
	}
}
END
}

# A router may ignore a question from the anchor, which is outside its subnet, and asking from a
# pool address would draw that address's traffic here. So ask from none, as RFC 5227's probes do.
hide_anchor() {
	nft -f - <<END || echo "pve-k8s: the kernel cannot rewrite ARP, so $gateway must answer link-local senders" >&2
table arp pve_k8s_external
delete table arp pve_k8s_external
table arp pve_k8s_external {
	chain output {
		type filter hook output priority 0;
		oifname "$nic" arp operation request arp saddr ip 169.254.0.0/16 arp saddr ip set 0.0.0.0
	}
}
END
}

if [ ! -e "/proc/sys/net/ipv4/conf/$nic" ]; then
	echo "pve-k8s: there is no $nic. Give the node a second NIC on the external network." >&2
	exit 1
fi
route
mark_connections
hide_anchor

# A link that goes down loses its routes, and a firewall's reload may flush every table.
trap 'exit 0' TERM
while [ "${1:-}" = watch ]; do
	sleep 10 &
	wait
	route
	if ! nft list table ip pve_k8s_external >/dev/null 2>&1; then
		mark_connections
		hide_anchor
	fi
done
