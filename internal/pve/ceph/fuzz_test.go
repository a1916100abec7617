package ceph

import (
	"encoding/json"
	"strings"
	"testing"
)

func FuzzAMarkIsFoundBelowWhatALoginScriptPrints(f *testing.F) {
	f.Add("Welcome\n[warn] locale\n{", "a\"\n{}", int64(3))
	f.Add(`{"version":"x","pool_id":9}`, "a", int64(0))
	f.Fuzz(func(t *testing.T, noise, name string, poolID int64) {
		name = strings.ToValidUTF8(name, "")
		want := mark{Version: markVersion, Client: name, Pool: name, PoolID: poolID}
		text, _ := json.Marshal(want)
		var got mark
		if err := decode([]byte(noise+"\n"+string(text)), &got, "ceph"); err != nil || got != want {
			t.Fatalf("%+v came back as %+v, %v", want, got, err)
		}
	})
}
