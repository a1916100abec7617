# The names are those that the Terraform and OpenTofu registries look for. See RELEASING.md.
version: 2
project_name: terraform-provider-pve

snapshot:
  version_template: "{{ .Env.VERSION }}"

builds:
  - id: provider
    binary: "{{ .ProjectName }}_v{{ .Version }}"
    env: &env [CGO_ENABLED=0]
    flags: &flags [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [darwin, linux, windows]
    goarch: [amd64, arm64]
    hooks:
      post: go run -trimpath ./internal/tools/notices "{{ .Path }}" dist/notices/provider_{{ .Os }}_{{ .Arch }}
  # It keeps its servers in a process group, which Windows lacks.
  - id: pvesim
    main: ./internal/pvesim/cmd/pvesim
    binary: pvesim
    env: *env
    flags: *flags
    ldflags: ["-s -w"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [darwin, linux]
    goarch: [amd64, arm64]
    hooks:
      post: go run -trimpath ./internal/tools/notices "{{ .Path }}" dist/notices/pvesim_{{ .Os }}_{{ .Arch }}

archives:
  - id: provider
    ids: [provider]
    formats: [zip]
    name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files:
      - LICENSE
      - { src: "dist/notices/provider_{{ .Os }}_{{ .Arch }}/THIRD_PARTY_NOTICES", strip_parent: true }
  # Not a zip, so that no registry takes it for a build of the provider.
  - id: pvesim
    ids: [pvesim]
    formats: [tar.gz]
    name_template: "pvesim_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files:
      - LICENSE
      - { src: "dist/notices/pvesim_{{ .Os }}_{{ .Arch }}/THIRD_PARTY_NOTICES", strip_parent: true }

# This file is the registries': it lists the provider's zips and the manifest, and nothing else.
checksum:
  name_template: "{{ .ProjectName }}_{{ .Version }}_SHA256SUMS"
  algorithm: sha256
  ids: [provider]
  extra_files: &manifest
    - glob: terraform-registry-manifest.json
      name_template: "{{ .ProjectName }}_{{ .Version }}_manifest.json"

signs:
  # The registries want a binary signature.
  - id: checksums
    artifacts: checksum
    stdin: &passphrase '{{ envOrDefault "GPG_PASSPHRASE" "" }}'
    args: [--batch, --pinentry-mode=loopback, --passphrase-fd=0, "--local-user={{ .Env.GPG_FINGERPRINT }}", "--output=${signature}", --detach-sign, "${artifact}"]
  - id: pvesim
    artifacts: archive
    ids: [pvesim]
    signature: "${artifact}.asc"
    stdin: *passphrase
    args: [--batch, --pinentry-mode=loopback, --passphrase-fd=0, "--local-user={{ .Env.GPG_FINGERPRINT }}", "--output=${signature}", --armor, --detach-sign, "${artifact}"]

release:
  # Named here, so that a checkout needs no remote.
  github:
    owner: '{{ envOrDefault "GITHUB_REPOSITORY_OWNER" "pve-k8s" }}'
    name: terraform-provider-pve
  prerelease: auto
  extra_files: *manifest

changelog:
  disable: true
