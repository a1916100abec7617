package permission

// The jobs of pve_k8s_snapshot.
var (
	SnapshotVM = job("Taking or deleting the snapshot, or a rollback", onVM, "VM.Snapshot")
	PauseVM    = job("A snapshot of more than one VM", onVM, "VM.PowerMgmt")
	RollBackVM = job("A rollback", onVM, "VM.PowerMgmt", "VM.Config.Options")
)

var snapshotSection = Section{"`pve_k8s_snapshot`", []Job{
	ReadVM, SnapshotVM, PauseVM, RollBackVM,
	{When: "A rollback past a later snapshot", Path: onStorage, Privileges: []string{"Datastore.Audit"}, Optional: "that is then refused"},
}}
