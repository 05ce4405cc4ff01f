package chart

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/install/pki"
)

const (
	// KeysSecret holds the Keys.
	KeysSecret = "navarch-keys"
	// RestoredAnnotation (on that Secret) says why the hub is to be paused before a manager next starts.
	RestoredAnnotation = "navarch.io/restored"
	// storeAnnotation, there too, says where the hub's data was when the keys were last used.
	storeAnnotation = "navarch.io/store"

	// etcd has its own authority. Otherwise anyone with a certificate for the hub could read all of etcd.
	hubCA, etcdCA = "ca", "etcd-ca"
	accountKey    = "sa.key"
	// encryptionKeys holds one key on each line. The first key encrypts, and all of them decrypt.
	encryptionKeys = "encryption.keys"
	secretboxSize  = 32
)

// Keys are the secrets that cannot be recreated: the two authorities, the key that signs tokens, and the keys that encrypt etcd's data.
type Keys map[string][]byte

func newKeys() (Keys, error) {
	account, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	encryption := make([]byte, secretboxSize)
	_, _ = rand.Read(encryption) // It never returns an error.
	keys := Keys{accountKey: account, encryptionKeys: []byte(base64.StdEncoding.EncodeToString(encryption) + "\n")}
	for _, name := range []string{hubCA, etcdCA} {
		authority, err := pki.NewAuthority(commonName(name))
		if err != nil {
			return nil, err
		}
		keys.set(name, authority.Pair)
	}
	return keys, nil
}

func commonName(authority string) string { return "navarch-" + authority }

func (k Keys) pair(name string) pki.Pair { return pki.Pair{Cert: k[name+".crt"], Key: k[name+".key"]} }

func (k Keys) set(name string, pair pki.Pair) { k[name+".crt"], k[name+".key"] = pair.Cert, pair.Key }

func (k Keys) authority(name string) (*pki.Authority, error) {
	authority, err := pki.ParseAuthority(k.pair(name))
	if err != nil {
		return nil, fmt.Errorf("%s.crt and %[1]s.key: %w", name, err)
	}
	return authority, nil
}

// Check finds a key that is missing or damaged.
func (k Keys) Check() error {
	_, hubErr := k.authority(hubCA)
	_, etcdErr := k.authority(etcdCA)
	_, accountErr := keyutil.ParsePrivateKeyPEM(k[accountKey])
	if accountErr != nil {
		accountErr = fmt.Errorf("%s: %w", accountKey, accountErr)
	}
	_, encryptionErr := k.encryptionConfig()
	return errors.Join(hubErr, etcdErr, accountErr, encryptionErr)
}

// renewed returns the keys with the user's authority, if one is supplied, and with new certificates for our own authorities when they are
// due.
func (k Keys) renewed(supplied *pki.Authority, now time.Time) (Keys, error) {
	next := maps.Clone(k)
	if supplied != nil {
		next.set(hubCA, supplied.Pair)
	}
	for _, name := range []string{hubCA, etcdCA} {
		authority, err := next.authority(name)
		if err != nil {
			return nil, err
		}
		if name == hubCA && supplied != nil || authority.Name() != commonName(name) {
			continue
		}
		if authority, err = authority.Renewed(now); err != nil {
			return nil, err
		}
		next.set(name, authority.Pair)
	}
	return next, nil
}

// WithDecryptionKeysOf returns these keys with the encryption keys of other added for decryption, so that snapshots from before a restore stay usable.
func (k Keys) WithDecryptionKeysOf(other Keys) Keys {
	all := strings.Fields(string(k[encryptionKeys]))
	for key := range strings.FieldsSeq(string(other[encryptionKeys])) {
		if _, valid := decodeKey(key); valid && !slices.Contains(all, key) {
			all = append(all, key)
		}
	}
	next := maps.Clone(k)
	next[encryptionKeys] = []byte(strings.Join(all, "\n") + "\n")
	return next
}

func decodeKey(key string) ([]byte, bool) {
	raw, err := base64.StdEncoding.DecodeString(key)
	return raw, err == nil && len(raw) == secretboxSize
}

// encryptionConfig is kube-apiserver's file. Works, rollouts' revisions and overrides hold all or part of a manifest, and so a Secret's data.
func (k Keys) encryptionConfig() ([]byte, error) {
	type object = map[string]any
	var keys []object
	for key := range strings.FieldsSeq(string(k[encryptionKeys])) {
		raw, valid := decodeKey(key)
		if !valid {
			return nil, fmt.Errorf("%s: line %d is not %d bytes in base64", encryptionKeys, len(keys)+1, secretboxSize)
		}
		// Stored values carry the name, so it must follow the key and not its place in the list.
		sum := sha256.Sum256(raw)
		keys = append(keys, object{"name": fmt.Sprintf("%x", sum[:4]), "secret": key})
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s is empty", encryptionKeys)
	}
	return json.Marshal(object{
		"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration",
		"resources": []object{{
			"resources": []string{
				"secrets", "works.work.karmada.io", "overridepolicies.policy.karmada.io", "clusteroverridepolicies.policy.karmada.io", "rolloutrevisions.navarch.io",
			},
			"providers": []object{{"secretbox": object{"keys": keys}}, {"identity": object{}}},
		}},
	})
}

// ReadKeys reads the keys of the release in a namespace of the host.
func ReadKeys(ctx context.Context, host client.Reader, namespace string) (Keys, error) {
	var stored corev1.Secret
	err := host.Get(ctx, client.ObjectKey{Namespace: namespace, Name: KeysSecret}, &stored)
	if err == nil {
		err = Keys(stored.Data).Check()
	}
	if err != nil {
		return nil, fmt.Errorf("reading the Secret %s/%s: %w", namespace, KeysSecret, err)
	}
	return stored.Data, nil
}

// ReadAuthority reads the authority that the hub trusts.
func ReadAuthority(ctx context.Context, host client.Reader, namespace string) (*pki.Authority, error) {
	keys, err := ReadKeys(ctx, host, namespace)
	if err != nil {
		return nil, err
	}
	return keys.authority(hubCA)
}
