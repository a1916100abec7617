package pvesim

import (
	"cmp"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path"

	"terraform-provider-pve/internal/pvesim/param"
)

func downloadRoutes() []route {
	address := param.Set{"url": param.Match(`https?://.*`).Required(), "verify-certificates": param.Bool}
	return []route{
		{"GET " + nodePath + "/query-url-metadata", address, mayAccessNetwork, queryURL},
		{"POST " + storagePath + "/download-url", address.With(newFileParams, param.Set{"compression": param.String}),
			allOf(needs("/storage/{storage}", "Datastore.AllocateTemplate"), mayAccessNetwork), downloadURL},
	}
}

func mayAccessNetwork(c *call) error {
	if c.may("/", "Sys.Audit") && c.may("/", "Sys.Modify") || c.may("/nodes/"+c.text("node"), "Sys.AccessNetwork") {
		return nil
	}
	return forbidden()
}

func (c *call) remote() (remote, error) {
	address, err := url.Parse(c.text("url"))
	if err != nil {
		return remote{}, fail("invalid server response: '400 URL must be absolute'")
	}
	return remote{address, c.text("verify-certificates") != "0"}, nil
}

func queryURL(c *call) (any, error) {
	from, err := c.remote()
	if err != nil {
		return nil, err
	}
	o := object{"filename": path.Base(from.Path), "mimetype": "application/octet-stream", "size": standInSize}
	if !from.onLoopback() {
		return o, nil
	}
	var reply http.Response
	c.unlocked(func() {
		var head *http.Response
		if head, err = from.request(c.ctx, http.MethodHead); err == nil {
			reply, err = *head, head.Body.Close()
		}
	})
	switch {
	case err != nil:
		return nil, fail("invalid server response: '500 Can't connect to %s'", from.Host)
	case reply.StatusCode != http.StatusOK:
		return nil, fail("invalid server response: '%s'", reply.Status)
	}
	_, disposition, _ := mime.ParseMediaType(reply.Header.Get("Content-Disposition"))
	mediaType, _, _ := mime.ParseMediaType(reply.Header.Get("Content-Type"))
	o = object{"filename": cmp.Or(disposition["filename"], path.Base(from.Path))}
	if setText(o, "mimetype", mediaType); reply.ContentLength > 0 {
		o["size"] = reply.ContentLength
	}
	return o, nil
}

func downloadURL(c *call) (any, error) {
	switch st, err := c.enabledStorage(c.text("storage"), c.host); {
	case err != nil:
		return nil, err
	case !st.files:
		return nil, fail("can't upload to storage type '%s', not a file based storage!", st.kind)
	case !st.holds(c.text("content")):
		return nil, fail("storage '%s' is not configured for content-type '%s'", st.id, c.text("content"))
	}
	ref, err := c.uploadTarget()
	if err != nil {
		return nil, err
	}
	from, err := c.remote()
	if err != nil {
		return nil, err
	}
	d := download{from, ref, c.text("checksum-algorithm"), c.text("checksum"), c.text("compression")}
	return c.fork("download", ref.leaf(), d.run).upid, nil
}

type download struct {
	from                             remote
	to                               volumeRef
	algorithm, checksum, compression string
}

func (d download) run(j *job) error {
	switch {
	case d.compression != "" && d.to.content != "iso":
		return fail("decompression not supported for %s", d.to.content)
	case d.compression != "" && decompressors[d.compression] == nil:
		return fail("no decompression method found")
	}
	j.log("downloading %s to %s", d.from.URL, d.to.path())
	target := j.host.file(d.to.path())
	if _, err := os.Stat(target); err == nil {
		return d.checkExisting(target)
	}
	if err := j.work(); err != nil {
		return err
	}
	received, err := os.CreateTemp(j.scratch, "download-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(received.Name()) }()
	if d.from.onLoopback() {
		j.unlocked(func() { err = d.receive(j.ctx, received) })
	} else {
		j.log("pvesim dials only loopback: this is a stand-in image, and its checksum is not checked")
		err = writeStandIn(received, d.from)
	}
	if err = errors.Join(err, received.Close()); err != nil {
		return err
	}
	if d.to.format == "qcow2" && readImage(received.Name(), "qcow2") == nil {
		return fail("failed to verify file: qemu-img: Could not open '%s.tmp_dwnl.%d': Image is not in qcow2 format", d.to.path(), j.nextPID())
	}
	return install(received.Name(), target)
}

func (d download) checkExisting(file string) error {
	if d.algorithm == "" {
		return fail("refusing to override existing file '%s'", d.to.path())
	}
	if err := verifyChecksum(file, d.algorithm, d.checksum); err != nil && d.from.onLoopback() {
		return fail("%v, aborting", err)
	}
	return nil
}
