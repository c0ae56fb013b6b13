// Modproxy writes module zips from a git checkout into a folder that the go
// command can use as a file:// proxy.
//
//	modproxy CHECKOUT FOLDER MODULE@PSEUDO-VERSION...
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

const root = "github.com/retry/retry"

func main() {
	if len(os.Args) < 4 {
		log.Fatal("usage: modproxy CHECKOUT FOLDER MODULE@PSEUDO-VERSION...")
	}
	for _, arg := range os.Args[3:] {
		var m module.Version
		m.Path, m.Version, _ = strings.Cut(arg, "@")
		if err := publish(os.Args[1], os.Args[2], m); err != nil {
			log.Fatalf("%s: %v", arg, err)
		}
	}
}

func publish(checkout, proxy string, m module.Version) error {
	commit, err := module.PseudoVersionRev(m.Version)
	if err != nil {
		return err
	}
	subdir := strings.TrimPrefix(strings.TrimPrefix(m.Path, root), "/")
	var archive bytes.Buffer
	if err := zip.CreateFromVCS(&archive, m, checkout, commit, subdir); err != nil {
		return err
	}
	goMod, err := exec.Command("git", "-C", checkout, "show", commit+":"+path.Join(subdir, "go.mod")).Output()
	if err != nil {
		return err
	}
	info, err := json.Marshal(struct{ Version string }{m.Version})
	if err != nil {
		return err
	}
	base := filepath.Join(proxy, m.Path, "@v", m.Version)
	return errors.Join(
		os.MkdirAll(filepath.Dir(base), 0o755),
		os.WriteFile(base+".zip", archive.Bytes(), 0o644),
		os.WriteFile(base+".mod", goMod, 0o644),
		os.WriteFile(base+".info", info, 0o644),
		// go install asks for the latest version, to see whether the module is deprecated.
		os.WriteFile(filepath.Join(proxy, m.Path, "@v", "list"), nil, 0o644),
		os.WriteFile(filepath.Join(proxy, m.Path, "@latest"), info, 0o644),
	)
}
