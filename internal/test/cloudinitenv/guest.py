"""For each DIR on standard input, runs cloud-init's own code on the NoCloud seed in DIR/seed/nocloud, and prints
as a line of JSON what a guest would do with it. It runs no module or boothook, and writes nothing outside DIR."""

import json
import logging
import os
import sys
import traceback
from unittest import mock

from cloudinit import helpers, ssh_util, stages, util
from cloudinit.config import cc_ssh
from cloudinit.distros import ug_util
from cloudinit.net import eni, netplan, network_state
from cloudinit.sources import DataSourceNoCloud

warnings = []
authorized_keys = {}


class Recorder(logging.Handler):
    def emit(self, record):
        warnings.append(record.getMessage())


def record_keys(given, user, options=None):
    """Does to a string what setup_user_keys does to the user's file."""
    parse = ssh_util.AuthKeyLineParser().parse
    old = [parse(line) for line in authorized_keys.get(user, "").splitlines()]
    authorized_keys[user] = ssh_util.update_authorized_keys(old, [parse(key, options=options) for key in given])


def isolate(root):
    # What matters here of a cloud image's /etc/cloud/cloud.cfg.
    image_config = {
        "users": ["default"],
        "disable_root": True,
        "vendor_data": {"enabled": True},
        "datasource": {"NoCloud": {"fs_label": None}},
        "system_info": {
            "distro": "debian",
            "default_user": {"name": "debian", "sudo": "ALL=(ALL) NOPASSWD:ALL"},
            "paths": {"cloud_dir": root, "run_dir": root + "/run"},
        },
    }

    # Keep the machine that runs the test out of it.
    for target, value in {
        "cloudinit.stages.fetch_base_config": image_config,
        "cloudinit.util.get_cmdline": "",
        "cloudinit.handlers.boot_hook.subp": None,
        "cloudinit.dmi.read_dmi_data": None,
        "cloudinit.net.network_state.get_interfaces_by_mac": {},
        "cloudinit.net.network_state.find_interface_name_from_mac": None,
    }.items():
        mock.patch(target, return_value=value, create=True).start()


def consume(root):
    logging.getLogger().addHandler(Recorder(logging.WARNING))
    isolate(root)
    os.makedirs(root + "/run")
    init = stages.Init()
    source = DataSourceNoCloud.DataSourceNoCloud(init.cfg, init.distro, init.paths)
    assert source.get_data()
    init.datasource = source
    init._reset()
    init.instancify()
    init.update()
    init.consume_data()
    config = helpers.ConfigMerger(paths=init.paths, datasource=source, base_cfg=init.cfg).cfg

    users, _ = ug_util.normalize_users_groups(json.loads(json.dumps(config)), init.distro)
    with mock.patch("cloudinit.ssh_util.setup_user_keys", record_keys):
        allowed = config.get("allow_public_ssh_keys", True)
        cc_ssh.apply_credentials(
            (source.get_public_ssh_keys() if allowed else []) + config.get("ssh_authorized_keys", []),
            ug_util.extract_default(users)[0],
            config["disable_root"],
            "no-login",
        )

    scripts = []
    for folder, _, names in os.walk(init.paths.get_ipath_cur("scripts")):
        scripts += [open(os.path.join(folder, name), encoding="utf-8").read() for name in names]

    hooks = init.paths.get_ipath_cur("boothooks")
    name = util.get_hostname_fqdn(config, source, metadata_only=True)

    result = {
        "InstanceID": source.get_instance_id(),
        "Hostname": name.hostname,
        "FQDN": name.fqdn,
        "Password": config.get("password"),
        "Boothooks": {hook: os.path.join(hooks, hook) for hook in (os.listdir(hooks) if os.path.isdir(hooks) else [])},
        "Region": source.region,
        "Zone": source.availability_zone,
        "Users": sorted(users),
        "Keys": {
            user: text.splitlines() for user, text in authorized_keys.items() if text and not text.startswith("no-login")
        },
        "Packages": config.get("packages"),
        "Scripts": sorted(scripts),
        "Warnings": list(warnings),
    }
    state = network_state.parse_net_config_data(source.network_config.get("network", source.network_config))
    result["ENI"] = eni.Renderer()._render_interfaces(state)
    result["Netplan"] = netplan.Renderer({"features": []})._render_content(state)
    return result


# The imports take most of the time, so they are made once. A fork keeps each seed's state from the next.
for line in sys.stdin:
    if os.fork() == 0:
        try:
            answer = consume(line.rstrip("\n"))
        except BaseException:
            answer = {"Failure": traceback.format_exc()}
        print(json.dumps(answer), end="", flush=True)
        os._exit(0)
    os.wait()
    print(flush=True)
