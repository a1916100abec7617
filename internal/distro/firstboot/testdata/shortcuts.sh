# Every bash of a test guest reads this first. A boot's time goes on starting small programs, so these
# start none where the result is plain. A test can still replace sync and sleep.

sync() { [[ $PVE_K8S_ROOT/bin/sync -ef /bin/true ]] || command sync "$@"; }

sleep() {
	if [[ $PVE_K8S_ROOT/bin/sleep -ef $STANDIN ]]; then echo "sleep $*" >>"$PVE_K8S_ROOT/calls"; else command sleep "$@"; fi
}

mkdir() { [[ $# == 2 && $1 == -p && -d $2 ]] || command mkdir "$@"; }

cat() {
	local text
	# read succeeds only at a NUL, which a variable cannot hold.
	if [[ $# == 1 && -f $1 && -r $1 ]] && ! IFS= read -r -d '' text <"$1"; then printf %s "$text"; else command cat "$@"; fi
}
