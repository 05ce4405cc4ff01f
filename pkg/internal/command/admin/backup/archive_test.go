package backup

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"filippo.io/age"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/install/chart"
	"github.com/navarch-io/navarch/pkg/internal/install/etcd"
	"github.com/navarch-io/navarch/pkg/internal/install/pki"
)

var _ = Describe("A backup", func() {
	var (
		keys chart.Keys
		path string
		key  *age.X25519Identity
		to   []age.Recipient
	)
	unlock := func() ([]age.Identity, error) { return age.ParseIdentities(strings.NewReader(key.String())) }
	BeforeEach(func() {
		ca, err := pki.NewAuthority("test")
		Expect(err).NotTo(HaveOccurred())
		keys = chart.Keys{
			"ca.crt": ca.Cert, "ca.key": ca.Key, "etcd-ca.crt": ca.Cert, "etcd-ca.key": ca.Key, "sa.key": ca.Key,
			"encryption.keys": []byte(base64.StdEncoding.EncodeToString(make([]byte, 32))),
		}
		path = filepath.Join(GinkgoT().TempDir(), "hub.zip")
		key, err = age.GenerateX25519Identity()
		Expect(err).NotTo(HaveOccurred())
		to = []age.Recipient{key.Recipient()}
	})
	sum := sha256.Sum256([]byte("data"))
	whole := "data" + string(sum[:])
	sending := func(text string, failure error) func(io.Writer) (etcd.Snapshot, error) {
		return func(to io.Writer) (etcd.Snapshot, error) {
			_, err := io.WriteString(to, text)
			return etcd.Snapshot{Revision: 7}, errors.Join(err, failure)
		}
	}

	It("gives back its keys and its snapshot's revision", func() {
		Expect(save(path, to, keys, sending(whole, nil))).Error().NotTo(HaveOccurred())
		backup, err := open(path, unlock)
		Expect(err).NotTo(HaveOccurred())
		defer backup.Close()
		Expect(backup.keys).To(Equal(keys))
		Expect(backup.Snapshot.Revision).To(BeEquivalentTo(7))
	})

	It("is refused if it was changed or cut short", func() {
		Expect(save(path, to, keys, sending(whole, nil))).Error().NotTo(HaveOccurred())
		data, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		changed := slices.Clone(data)
		changed[len(data)/2] ^= 1
		for _, damaged := range [][]byte{changed, data[:len(data)-1], data[:30]} {
			Expect(os.WriteFile(path, damaged, 0o600)).To(Succeed())
			Expect(open(path, unlock)).Error().To(MatchError(ContainSubstring("cannot be restored")))
		}
	})

	It("opens with no key if it is a plain zip file, as earlier releases wrote", func() {
		files := fstest.MapFS{"snapshot.db": {Data: []byte(whole)}, "backup.json": {Data: []byte(`{"format":1,"snapshot":{"revision":7}}`)}}
		for name, data := range keys {
			files["keys/"+name] = &fstest.MapFile{Data: data}
		}
		file, err := os.Create(path)
		Expect(err).NotTo(HaveOccurred())
		out := zip.NewWriter(file)
		Expect(errors.Join(out.AddFS(files), out.Close(), file.Close())).To(Succeed())

		backup, err := open(path, func() ([]age.Identity, error) { return nil, errors.New("asked for a key") })
		Expect(err).NotTo(HaveOccurred())
		defer backup.Close()
		Expect(backup.keys).To(Equal(keys))
		Expect(backup.Snapshot.Revision).To(BeEquivalentTo(7))
		Expect(fs.ReadFile(backup, "snapshot.db")).To(BeEquivalentTo(whole))
	})

	It("leaves no file unless the whole snapshot came", func() {
		Expect(save(path, to, keys, sending(whole[:20], nil))).Error().To(MatchError(ContainSubstring("cut short")))
		Expect(save(path, to, keys, sending(whole, io.ErrClosedPipe))).Error().To(MatchError(io.ErrClosedPipe))
		Expect(os.ReadDir(filepath.Dir(path))).To(BeEmpty())
	})

	It("is refused if it lacks a key, or is something else", func() {
		delete(keys, "sa.key")
		Expect(save(path, to, keys, nil)).Error().NotTo(HaveOccurred())
		Expect(open(path, unlock)).Error().To(MatchError(ContainSubstring("sa.key")))
		Expect(os.WriteFile(path, []byte(whole), 0o600)).To(Succeed())
		Expect(open(path, unlock)).Error().To(MatchError(ContainSubstring("give a file that `navarch backup` wrote")))
	})
})
