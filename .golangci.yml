version: "2"

run:
  timeout: 15m
  build-tags: [peers, e2e, upgrade]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - godox
    - intrange
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        only-the-api-groups-in-use:
          files: ["!**/internal/test/e2e/**"]
          deny:
            - pkg: k8s.io/client-go/kubernetes$
              desc: The Clientset links every API group's client, which slows each link and each start. Use client/kube.
        # Imports go one way: provider, node, cluster and distro, pve, client, base.
        node-imports-nothing-above-it:
          files: ["**/internal/node/**"]
          deny:
            - pkg: terraform-provider-pve/internal/provider
        cluster-imports-nothing-above-it:
          files: ["**/internal/cluster/**"]
          deny:
            - pkg: terraform-provider-pve/internal/provider
            - pkg: terraform-provider-pve/internal/node
        distro-imports-nothing-above-it:
          files: ["**/internal/distro/**"]
          deny:
            - pkg: terraform-provider-pve/internal/provider
            - pkg: terraform-provider-pve/internal/node
        pve-imports-nothing-above-it:
          files: ["**/internal/pve/**"]
          deny:
            - pkg: terraform-provider-pve/internal/provider
            - pkg: terraform-provider-pve/internal/node
            - pkg: terraform-provider-pve/internal/cluster
            - pkg: terraform-provider-pve/internal/distro
        client-imports-nothing-above-it:
          files: ["**/internal/client/**"]
          deny:
            - pkg: terraform-provider-pve/internal/provider
            - pkg: terraform-provider-pve/internal/node
            - pkg: terraform-provider-pve/internal/cluster
            - pkg: terraform-provider-pve/internal/distro
            - pkg: terraform-provider-pve/internal/pve/
        base-imports-nothing-above-it:
          files: ["**/internal/base/**"]
          deny:
            - pkg: terraform-provider-pve/internal/provider
            - pkg: terraform-provider-pve/internal/node
            - pkg: terraform-provider-pve/internal/cluster
            - pkg: terraform-provider-pve/internal/distro
            - pkg: terraform-provider-pve/internal/pve/
            - pkg: terraform-provider-pve/internal/client
        only-the-provider-speaks-terraform:
          files:
            - "**/internal/**"
            - "!**/internal/provider/**"
            - "!**/internal/test/**"
          deny:
            - pkg: github.com/hashicorp/terraform-plugin-framework
              desc: lower layers take plain Go values and return internal/base/problem errors
        only-proxmox-knows-the-client-library:
          files:
            - $all
            - "!**/internal/client/proxmox/**"
          deny:
            - pkg: github.com/bpg/terraform-provider-proxmox
              desc: go through internal/client/proxmox, whose transport keeps secrets out of logs
        the-simulator-borrows-nothing:
          list-mode: lax
          files:
            - "**/internal/pvesim/**"
            - "!$test"
          allow:
            - terraform-provider-pve/internal/pvesim
          deny:
            - pkg: terraform-provider-pve
              desc: a simulator that shares the provider's code shares its mistakes
        the-simulators-tests-borrow-only-the-harness:
          list-mode: lax
          files:
            - "**/internal/pvesim/**"
          allow:
            - terraform-provider-pve/internal/pvesim
            - terraform-provider-pve/internal/test/testenv
          deny:
            - pkg: terraform-provider-pve
              desc: a simulator that shares the provider's code shares its mistakes
        suites-that-drive-the-cli-are-in-test:
          files: ["**/internal/provider/**"]
          deny:
            - pkg: terraform-provider-pve/internal/test/testenv$
              desc: a test that runs the CLI belongs in internal/test
        the-provider-borrows-nothing:
          files:
            - $all
            - "!$test"
            - "!**/internal/pvesim/**"
            - "!**/internal/test/**"
            - "!**/internal/tools/**"
          deny:
            - pkg: terraform-provider-pve/internal/pvesim
              desc: only tests may use the simulator
            - pkg: terraform-provider-pve/internal/test
              desc: only tests may use the harness
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # ST1005: errors here are shown to users as sentences.
      checks: [all, -ST1000, -ST1003, -ST1005, -ST1020, -ST1021, -ST1022, -QF1008]
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - terraform-provider-pve

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
