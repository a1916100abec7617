package ceph

import (
	"fmt"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

var poolOptions = param.Set{
	"size": param.Int.Min(1).Max(7), "min_size": param.Int.Min(1).Max(7),
	"pg_num": param.Int.Min(1).Max(32768), "pg_num_min": param.Int.Max(32768), "crush_rule": param.String,
	"application": param.Enum("rbd", "cephfs", "rgw"), "pg_autoscale_mode": param.Enum("on", "off", "warn"),
	"target_size": param.Match(`\d+(\.\d+)?[KMGT]?`), "target_size_ratio": param.Number,
}

func (s *Service) poolRoutes() []api.Route {
	const pools = basePath + "/pool"
	modify := api.Needs("/", "Sys.Modify")
	return []api.Route{
		api.On("GET "+pools, nil, mayAudit, s.listPools),
		api.On("POST "+pools, poolOptions.With(param.Set{
			"name": param.Match(`[^:/\s]+`).Required(), "add_storages": param.Bool, "erasure-coding": param.String,
		}), modify, s.createPool),
		api.On("PUT "+pools+"/{name}", poolOptions, modify, s.updatePool),
		api.On("DELETE "+pools+"/{name}", param.Set{"force": param.Bool, "remove_storages": param.Bool, "remove_ecprofile": param.Bool}, modify, s.destroyPool),
		api.On("GET "+pools+"/{name}", nil, mayAudit, func(*api.Call) (any, error) { return []reply.Object{{"name": "status"}}, nil }),
		api.On("GET "+pools+"/{name}/status", param.Set{"verbose": param.Bool}, mayAudit, s.poolStatus),
	}
}

// listPools leaves out usage and the autoscaler's advice, which come from a manager.
func (s *Service) listPools(c *api.Call) (any, error) {
	var pools, rules []reply.Object
	if err := s.askMonitor(c.Job, &pools, "osd pool ls", "detail"); err != nil {
		return nil, err
	}
	if err := s.askMonitor(c.Job, &rules, "osd crush rule dump"); err != nil {
		return nil, err
	}
	list := []reply.Object{}
	for _, p := range pools {
		options, _ := p["options"].(reply.Object)
		o := reply.Object{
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

func (s *Service) poolStatus(c *api.Call) (any, error) {
	var p, applications reply.Object
	name := c.Text("name")
	if err := s.askMonitor(c.Job, &p, "osd pool get", name, "all"); err != nil {
		return nil, err
	}
	o := reply.Object{"id": p["pool_id"], "name": name, "target_size": p["target_size_bytes"]}
	for _, key := range []string{"size", "min_size", "pg_num", "pg_num_min", "pgp_num", "crush_rule", "pg_autoscale_mode", "target_size_ratio"} {
		o[key] = p[key]
	}
	for _, key := range []string{"noscrub", "nodeep-scrub", "nodelete", "nopgchange", "nosizechange", "write_fadvise_dontneed", "hashpspool", "use_gmt_hitset", "fast_read"} {
		text := fmt.Sprint(p[key])
		set := text == "true" || text == "1"
		if o[key] = set; c.Release < 9 {
			o[key] = fmt.Sprint(reply.Bit(set))
		}
	}
	if !c.Flag("verbose") {
		return o, nil
	}
	err := s.askMonitor(c.Job, &applications, "osd pool application get", name)
	o["application_list"] = append([]string{}, conf.SortedKeys(applications)...)
	return o, err
}
