# shellcheck shell=sh disable=SC2154 # The pod sets address.
# Stands in for kube-vip on a lone control plane: it takes the address, and holds no election.
set -eu
interface=${vip_interface:-$(busybox ip route show | busybox awk '$1 == "default" { print $5; exit }')}
busybox ip address replace "$address/32" dev "$interface"
exec catatonit -P
