package backup

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"

	"github.com/navarch-io/navarch/pkg/internal/install/chart"
	"github.com/navarch-io/navarch/pkg/internal/install/etcd"
)

// A backup is a zip file inside an age file, so that it can be written as the snapshot arrives, and opened without Navarch.
const (
	format       = 1
	indexFile    = "backup.json"
	snapshotFile = "snapshot.db"
	keysFolder   = "keys/"
	smallFile    = 1 << 20
	// ageHeader starts every age file. A backup without it is a plain zip file.
	ageHeader = "age-encryption.org/"
)

type index struct {
	Format int `json:"format"`
	// Snapshot is nil if the hub's etcd is external.
	Snapshot *etcd.Snapshot `json:"snapshot,omitempty"`
}

// save writes a backup, and gives the file its name only when it is complete. fetch may be nil. With no recipients, the backup is not
// encrypted.
func save(path string, recipients []age.Recipient, keys chart.Keys, fetch func(io.Writer) (etcd.Snapshot, error)) (index, error) {
	about := index{Format: format}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-")
	if err != nil {
		return index{}, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	out, finish := zip.NewWriter(file), func() error { return nil }
	if len(recipients) > 0 {
		encrypted, err := age.Encrypt(file, recipients...)
		if err != nil {
			return index{}, err
		}
		out, finish = zip.NewWriter(encrypted), encrypted.Close
	}
	add := func(name string, write func(io.Writer) error) error {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate}
		header.SetMode(0o600)
		entry, err := out.CreateHeader(header)
		if err != nil {
			return err
		}
		return write(entry)
	}
	if fetch != nil {
		err = add(snapshotFile, func(entry io.Writer) error {
			var sum etcd.Checksum
			snapshot, err := fetch(io.MultiWriter(entry, &sum))
			about.Snapshot = &snapshot
			if err != nil {
				return err
			}
			return sum.Verify()
		})
		if err != nil {
			return index{}, err
		}
	}
	for name, key := range keys {
		err = errors.Join(err, add(keysFolder+name, func(entry io.Writer) error { _, err := entry.Write(key); return err }))
	}
	err = errors.Join(err, add(indexFile, func(entry io.Writer) error { return json.NewEncoder(entry).Encode(about) }), out.Close(), finish(), file.Sync())
	if err != nil {
		return index{}, err
	}
	return about, os.Rename(file.Name(), path)
}

// archive is a backup that has been verified.
type archive struct {
	*zip.Reader
	io.Closer
	index
	keys chart.Keys
}

// open verifies the whole backup, because a restore begins by stopping the hub. It calls unlock only for an encrypted backup. It decrypts
// while it reads, so that no plain text reaches the disk.
func open(path string, unlock func() ([]age.Identity, error)) (_ *archive, err error) {
	unusable := func(err error) error {
		return fmt.Errorf("%s cannot be restored: %w; give a file that `navarch backup` wrote", path, err)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, unusable(err)
	}
	defer func() {
		if err != nil {
			file.Close()
		}
	}()
	info, err := file.Stat()
	if err != nil {
		return nil, unusable(err)
	}
	content, size := io.ReaderAt(file), info.Size()
	header := make([]byte, len(ageHeader))
	if _, err := file.ReadAt(header, 0); err == nil && string(header) == ageHeader {
		identities, err := unlock()
		if err != nil {
			return nil, err
		}
		content, size, err = age.DecryptReaderAt(file, size, identities...)
		if errors.As(err, new(*age.NoIdentityMatchError)) {
			return nil, fmt.Errorf("this passphrase or key does not open %s: give the passphrase that it was made with, or the --identity of one of its recipients", path)
		} else if err != nil {
			return nil, unusable(err)
		}
	}
	a := &archive{Closer: file, keys: chart.Keys{}}
	a.Reader, err = zip.NewReader(content, size)
	if err == nil {
		err = a.check()
	}
	if err != nil {
		return nil, unusable(err)
	}
	return a, nil
}

func (a *archive) check() error {
	about, err := a.read(indexFile)
	if err == nil {
		err = json.Unmarshal(about, &a.index)
	}
	if err != nil {
		return err
	}
	if a.Format != format {
		return fmt.Errorf("its format is %d, and this version of navarch reads %d", a.Format, format)
	}
	for _, file := range a.File {
		if name, isKey := strings.CutPrefix(file.Name, keysFolder); isKey && name != "" {
			a.keys[name], err = a.read(file.Name)
			if err != nil {
				return err
			}
		}
	}
	if err := a.keys.Check(); err != nil || a.Snapshot == nil {
		return err
	}
	snapshot, err := a.Open(snapshotFile)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	var sum etcd.Checksum
	if _, err := io.Copy(&sum, snapshot); err != nil {
		return fmt.Errorf("%s: %w", snapshotFile, err)
	}
	return sum.Verify()
}

func (a *archive) read(name string) ([]byte, error) {
	file, err := a.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, smallFile))
}
