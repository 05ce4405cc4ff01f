package etcd

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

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
