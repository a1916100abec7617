package talos

// StaticAddresses returns the CIDRs that a machine configuration gives each link, by its name.
// Any other text has none.
func StaticAddresses(config string) map[string][]string {
	all, _ := parse(config)
	found := map[string][]string{}
	for _, document := range all {
		link, list := idOf(document), field(document, "addresses")
		if link.kind != "LinkConfig" || list == nil {
			continue
		}
		for _, entry := range list.Content {
			found[link.name] = append(found[link.name], text(entry, "address"))
		}
	}
	return found
}
