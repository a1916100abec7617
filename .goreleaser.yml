version: 2
project_name: terraform-provider-pve

builds:
  - id: provider
    binary: "{{ .ProjectName }}_v{{ .Version }}"
    env: &env [CGO_ENABLED=0]
    flags: &flags [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [darwin, freebsd, linux, windows]
    goarch: [amd64, arm64]
  - id: pvesim
    main: ./internal/pvesim/cmd/pvesim
    binary: pvesim
    env: *env
    flags: *flags
    ldflags: ["-s -w"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [darwin, linux]
    goarch: [amd64, arm64]

archives:
  - id: provider
    ids: [provider]
    formats: [zip]
    name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
  # Not a zip, so that no registry takes it for a build of the provider.
  - id: pvesim
    ids: [pvesim]
    formats: [tar.gz]
    name_template: "pvesim_{{ .Version }}_{{ .Os }}_{{ .Arch }}"

checksum:
  name_template: "{{ .ProjectName }}_{{ .Version }}_SHA256SUMS"
  algorithm: sha256
  ids: [provider]
  extra_files: &manifest
    - glob: terraform-registry-manifest.json
      name_template: "{{ .ProjectName }}_{{ .Version }}_manifest.json"

signs:
  - artifacts: checksum
    args: [--batch, --local-user, "{{ .Env.GPG_FINGERPRINT }}", --output, "${signature}", --detach-sign, "${artifact}"]

release:
  extra_files: *manifest

changelog:
  disable: true
