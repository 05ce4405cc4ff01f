package etcd

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const timeLayout = "20060102T150405Z"

// Snapshot describes a snapshot of etcd.
type Snapshot struct {
	Taken time.Time `json:"taken"`
	// Revision is etcd's revision just before the snapshot was taken.
	Revision int64 `json:"revision"`
	Size     int64 `json:"size"`
}

// Name returns the snapshot's file name.
func (s Snapshot) Name() string {
	return fmt.Sprintf("%s-%d.db", s.Taken.UTC().Format(timeLayout), s.Revision)
}

// Bump returns how far a restore must raise the revision, so that clients see that their caches are out of date. The new revision is the
// time in tenths of a millisecond, which grows faster than any hub's revision. A fixed step would give two restores of one snapshot the
// same revision.
func (s Snapshot) Bump(now time.Time) int64 {
	const least = 1_000_000
	return max(now.UnixMilli()*10-s.Revision, least)
}

// SnapshotDir is a folder of snapshots.
type SnapshotDir string

// List returns the snapshots, oldest first.
func (s SnapshotDir) List() ([]Snapshot, error) {
	entries, err := os.ReadDir(string(s))
	all := []Snapshot{}
	for _, entry := range entries {
		when, rest, _ := strings.Cut(entry.Name(), "-")
		taken, timeErr := time.Parse(timeLayout, when)
		revision, revisionErr := strconv.ParseInt(strings.TrimSuffix(rest, ".db"), 10, 64)
		if info, err := entry.Info(); errors.Join(err, timeErr, revisionErr) == nil {
			all = append(all, Snapshot{Taken: taken, Revision: revision, Size: info.Size()})
		}
	}
	return all, err
}

// Open opens the snapshot with this name.
func (s SnapshotDir) Open(name string) (Snapshot, *os.File, error) {
	all, err := s.List()
	if err != nil {
		return Snapshot{}, nil, err
	}
	for _, snapshot := range all {
		if snapshot.Name() == name {
			file, err := os.Open(s.path(name))
			return snapshot, file, err
		}
	}
	return Snapshot{}, nil, fmt.Errorf("there is no snapshot %q: see `navarch backup --list`", name)
}

func (s SnapshotDir) path(name string) string { return filepath.Join(string(s), name) }

// put gives a file its name only once it is whole and on the disk.
func (s SnapshotDir) put(name string, write func(io.Writer) error) error {
	file, err := os.OpenFile(s.path("partial"), os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), s.path(name))
}

// Checksum verifies a snapshot that is written to it. A snapshot ends with the SHA-256 of its content.
type Checksum struct {
	hash hash.Hash
	tail []byte
}

func (c *Checksum) Write(data []byte) (int, error) {
	if c.hash == nil {
		c.hash = sha256.New()
	}
	c.tail = append(c.tail, data...)
	if body := len(c.tail) - sha256.Size; body > 0 {
		c.hash.Write(c.tail[:body])
		c.tail = c.tail[:copy(c.tail, c.tail[body:])]
	}
	return len(data), nil
}

// Verify fails unless the snapshot was whole.
func (c *Checksum) Verify() error {
	if c.hash == nil || !bytes.Equal(c.hash.Sum(nil), c.tail) {
		return errors.New("the snapshot is cut short or damaged: its checksum is wrong")
	}
	return nil
}

// Where the chart mounts a member's two volumes, and what a restore keeps in them.
const (
	DataVolume     = "/var/lib/etcd"
	SnapshotVolume = "/var/lib/snapshots"

	// Incoming is the file name of the snapshot that is being restored, in the snapshot volume.
	Incoming = "incoming"
	// Restored is the data folder that etcdutl makes from it.
	Restored = "restored"
	live     = "data"
	previous = "previous"
	// swapped is a marker file whose modification time is that of the last swap.
	swapped = "swapped"
)

// Stage stores the snapshot to restore, and clears the way for etcdutl.
func Stage(from io.Reader, snapshots SnapshotDir, volume string) error {
	err := snapshots.put(Incoming, func(to io.Writer) error {
		var sum Checksum
		if _, err := io.Copy(io.MultiWriter(to, &sum), from); err != nil {
			return err
		}
		return sum.Verify()
	})
	if err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(volume, Restored))
}

// Swap replaces the data of a stopped member with the restored data. The old data is kept beside it, unless that came from a restore less
// than a day ago: a second attempt must not delete the data from before the first.
func Swap(snapshots SnapshotDir, volume string, now time.Time) error {
	in := func(name string) string { return filepath.Join(volume, name) }
	if _, err := os.Stat(in(Restored)); err != nil {
		return err
	}
	if last, err := os.Stat(in(swapped)); err == nil && now.Sub(last.ModTime()) < 24*time.Hour {
		if err := os.RemoveAll(in(live)); err != nil {
			return err
		}
	}
	// A new volume has no data, and neither has one whose last swap was interrupted.
	if _, err := os.Stat(in(live)); !errors.Is(err, fs.ErrNotExist) {
		if err := os.RemoveAll(in(previous)); err != nil {
			return err
		}
		if err := os.Rename(in(live), in(previous)); err != nil {
			return err
		}
	}
	if err := os.WriteFile(in(swapped), []byte(now.String()), 0o600); err != nil {
		return err
	}
	if err := os.Rename(in(Restored), in(live)); err != nil {
		return err
	}
	folder, err := os.Open(volume)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close(), os.RemoveAll(snapshots.path(Incoming)))
}
