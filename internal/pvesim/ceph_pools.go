package pvesim

import (
	"fmt"

	"terraform-provider-pve/internal/pvesim/param"
)

var cephPoolOptions = param.Set{
	"size": param.Int.Min(1).Max(7), "min_size": param.Int.Min(1).Max(7),
	"pg_num": param.Int.Min(1).Max(32768), "pg_num_min": param.Int.Max(32768), "crush_rule": param.String,
	"application": param.Enum("rbd", "cephfs", "rgw"), "pg_autoscale_mode": param.Enum("on", "off", "warn"),
	"target_size": param.Match(`\d+(\.\d+)?[KMGT]?`), "target_size_ratio": param.Number,
}

func cephPoolRoutes() []route {
	const pools = cephPath + "/pool"
	modify := needs("/", "Sys.Modify")
	return []route{
		{"GET " + pools, nil, auditCeph, listCephPools},
		{"POST " + pools, cephPoolOptions.With(param.Set{
			"name": param.Match(`[^:/\s]+`).Required(), "add_storages": param.Bool, "erasure-coding": param.String,
		}), modify, createCephPool},
		{"PUT " + pools + "/{name}", cephPoolOptions, modify, updateCephPool},
		{"DELETE " + pools + "/{name}", param.Set{"force": param.Bool, "remove_storages": param.Bool, "remove_ecprofile": param.Bool}, modify, destroyCephPool},
		{"GET " + pools + "/{name}", nil, auditCeph, func(*call) (any, error) { return []object{{"name": "status"}}, nil }},
		{"GET " + pools + "/{name}/status", param.Set{"verbose": param.Bool}, auditCeph, cephPoolStatus},
	}
}

// listCephPools leaves out usage and the autoscaler's advice, which come from a manager.
func listCephPools(c *call) (any, error) {
	var pools, rules []object
	if err := c.askMonitor(&pools, "osd pool ls", "detail"); err != nil {
		return nil, err
	}
	if err := c.askMonitor(&rules, "osd crush rule dump"); err != nil {
		return nil, err
	}
	list := []object{}
	for _, p := range pools {
		options, _ := p["options"].(object)
		o := object{
			"pool": p["pool_id"], "type": "replicated", "pg_num_min": options["pg_num_min"],
			"target_size": options["target_size_bytes"], "target_size_ratio": options["target_size_ratio"],
		}
		for _, key := range []string{"pool_name", "size", "min_size", "pg_num", "crush_rule", "pg_autoscale_mode", "application_metadata"} {
			o[key] = p[key]
		}
		if fmt.Sprint(p["type"]) == "3" {
			o["type"] = "erasure"
		}
		for _, rule := range rules {
			if rule["rule_id"] == p["crush_rule"] {
				o["crush_rule_name"] = rule["rule_name"]
			}
		}
		list = append(list, o)
	}
	return list, nil
}

func cephPoolStatus(c *call) (any, error) {
	var p, applications object
	name := c.text("name")
	if err := c.askMonitor(&p, "osd pool get", name, "all"); err != nil {
		return nil, err
	}
	o := object{"id": p["pool_id"], "name": name, "target_size": p["target_size_bytes"]}
	for _, key := range []string{"size", "min_size", "pg_num", "pg_num_min", "pgp_num", "crush_rule", "pg_autoscale_mode", "target_size_ratio"} {
		o[key] = p[key]
	}
	for _, key := range []string{"noscrub", "nodeep-scrub", "nodelete", "nopgchange", "nosizechange", "write_fadvise_dontneed", "hashpspool", "use_gmt_hitset", "fast_read"} {
		text := fmt.Sprint(p[key])
		set := text == "true" || text == "1"
		if o[key] = set; c.release < 9 {
			o[key] = fmt.Sprint(bit(set))
		}
	}
	if !c.flag("verbose") {
		return o, nil
	}
	err := c.askMonitor(&applications, "osd pool application get", name)
	o["application_list"] = append([]string{}, sortedKeys(applications)...)
	return o, err
}
