package conformance

import (
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func set(words string) map[string]bool {
	all := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		all[word] = true
	}
	return all
}

var (
	// varying fields are compared by their JSON type only.
	varying = set("digest pid pstart starttime endtime ctime snaptime uptime meta ticket CSRFPreventionToken ssl_fingerprint " +
		"cpu mem memhost disk netin netout diskread diskwrite used avail total used_fraction timestamp uid master_node order")
	// lagging fields of a listed guest are up to ten seconds old. Their values are compared where the
	// recorder waited for them, and otherwise their types, unless the guest was too new to have them.
	lagging = set("name status template maxcpu maxmem maxdisk cpu mem disk netin netout diskread diskwrite uptime")

	// variantPrefix comes from a mix of package versions in the lab, and not from a release.
	variantPrefix = regexp.MustCompile(`^oneOf\[[^\]]*\]\.`)

	generated = []struct {
		pattern *regexp.Regexp
		stable  string
	}{
		{regexp.MustCompile(`(UPID:[^:]+):\w+:\w+:\w+:`), "$1:"},
		{regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`), "UUID"},
		{regexp.MustCompile(`(?i)BC:24:11(:[0-9A-F]{2}){3}`), "MAC"},
		{regexp.MustCompile(`instance-id: \w{40}`), "instance-id"},
		{regexp.MustCompile(`\$5\$\S+`), "HASH"},
		{regexp.MustCompile(`creation-qemu=.*|^[0-9a-f]{40}$`), "GENERATED"},
		{regexp.MustCompile(`\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}`), "TIME"},
		{regexp.MustCompile(`\S+ [0-9a-f]{12} -1 librbd`), "TIME THREAD librbd"},
		{regexp.MustCompile(`tmp_dwnl\.\d+`), "tmp_dwnl.PID"},
		{regexp.MustCompile(`line \d+\.`), "line N."},
		{regexp.MustCompile(`(failed to get address info for: \S+) .*`), "$1"},
	}
)

func stableText(text string) string {
	for _, g := range generated {
		text = g.pattern.ReplaceAllString(text, g.stable)
	}
	return text
}

// stable flattens a JSON value into sorted "path=value" lines without what varies between runs of e.
func stable(value any, e exchange) (lines []string) {
	switch v := value.(type) {
	case string:
		return []string{strconv.Quote(stableText(v))}
	case []any:
		for _, item := range v {
			lines = append(lines, "["+strings.Join(stable(item, e), " ")+"]")
		}
	case map[string]any:
		listedGuest, capacity := v["type"] == "qemu", v["type"] == "node" || v["type"] == "storage"
		for key, item := range v {
			_, isText := item.(string)
			switch {
			case key == "running-qemu": // the recording's QEMU was not Proxmox's build, which reports it
				continue
			case key == "memhost" && listedGuest: // the lab's hosts published it for some guests only
				continue
			case key == "saved": // 1 or "1", from one entry to the next
				item = fmt.Sprint(item)
			case listedGuest && lagging[key] && e.Wait != "settled":
				if unsampled(e.data(), v["id"]) {
					continue
				}
				item = reflect.TypeOf(item)
			case varying[key] && (!isText || key != "cpu"), capacity && (key == "maxmem" || key == "maxdisk"):
				item = reflect.TypeOf(item)
			case key == "node" && (v["type"] == "master" || v["type"] == "fencing"): // any host may win the election
				item = reflect.TypeOf(item)
			case key == "status" && v["type"] == "master":
				_, item, _ = strings.Cut(fmt.Sprint(item), " ")
			case key == "content" && isText, key == "nodes" && v["type"] == "group":
				item = strings.Join(slices.Sorted(strings.SplitSeq(fmt.Sprint(item), ",")), ",")
			}
			for _, line := range stable(item, e) {
				lines = append(lines, variantPrefix.ReplaceAllString(key, "")+"="+line)
			}
		}
	default:
		return []string{fmt.Sprint(v)}
	}
	if len(lines) == 0 {
		return []string{fmt.Sprintf("empty %T", value)}
	}
	slices.Sort(lines)
	return lines
}

// unsampled is true when the recorded answer lists the guest without the figures that its host publishes.
func unsampled(recorded, id any) bool {
	if list, ok := recorded.([]any); ok {
		return slices.ContainsFunc(list, func(item any) bool { return unsampled(item, id) })
	}
	if members := field(recorded, "members"); members != nil {
		return unsampled(members, id)
	}
	return field(recorded, "id") == id && field(recorded, "name") == nil
}

// essence is what of an answer is held against the recording.
func essence(e exchange, a answer) []string {
	status := strconv.Itoa(a.Status)
	switch lines, _ := a.data().([]any); {
	case a.Status >= 595: // the text depends on how the host died
		return []string{status}
	case strings.HasSuffix(e.Path, "/log") && a.Status == http.StatusOK && lines != nil:
		// A log's text varies. Its shape, its warnings and its verdict do not.
		read := []string{status, fmt.Sprintf("total is a %T", field(a.Body, "total"))}
		for i, line := range lines {
			if i == 0 {
				read = append(read, fmt.Sprintf("n is a %T, t is a %T", field(line, "n"), field(line, "t")))
			}
			if text := fmt.Sprint(field(line, "t")); strings.HasPrefix(text, "WARN: ") || (strings.HasPrefix(text, "TASK ") && len(e.Params) == 0) {
				read = append(read, stableText(text))
			}
		}
		return read
	}
	return append([]string{status + " " + stableText(a.Reason)}, stable(a.Body, e)...)
}

// differs returns "" when the live answer matches the recorded one.
func differs(e exchange, got answer) string {
	recorded, live := essence(e, e.answer), essence(e, got)
	if slices.Equal(recorded, live) {
		return ""
	}
	only := func(these, others []string) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(these), func(line string) bool { return slices.Contains(others, line) }), "; ")
	}
	return fmt.Sprintf("\n recorded: %.600s\n pvesim:   %.600s", only(recorded, live), only(live, recorded))
}
