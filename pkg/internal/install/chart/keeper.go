package chart

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/internal/install/pki"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

const (
	checkEvery = 15 * time.Second
	retryEvery = time.Second
	// minLifetime is the least that leaves the components time to notice a new certificate.
	minLifetime = 10 * time.Minute
)

// Keeper creates a release's keys, and renews its certificates. It needs only the host, so it can repair a hub whose certificates expired
// during a shutdown. Several Keepers may run at once, because each write has a resourceVersion precondition.
type Keeper struct {
	host           client.Client
	namespace, dir string
	expiry         *prometheus.GaugeVec
	// own holds the manager's files. They are written to dir, because a Pod cannot mount a Secret that it creates itself.
	own Keys
}

// NewKeeper returns a Keeper that writes the manager's kubeconfig into dir.
func NewKeeper(host client.Client, namespace, dir string, metrics prometheus.Registerer) *Keeper {
	return &Keeper{host: host, namespace: namespace, dir: dir, expiry: promauto.With(metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "navarch_certificate_expiry_timestamp_seconds", Help: "When a certificate of the hub runs out.",
	}, []string{"certificate"})}
}

// Run maintains the keys and certificates until the context ends.
func (k *Keeper) Run(ctx context.Context) error {
	for reported := ""; ; {
		pause := checkEvery
		err := k.Keep(ctx, time.Now())
		if err != nil {
			pause = retryEvery
		}
		if err == nil {
			reported = ""
		} else if err.Error() != reported && !loop.IsConflict(err) && ctx.Err() == nil {
			reported = err.Error()
			log.FromContext(ctx).Error(err, "Cannot issue or renew the certificates, and will keep trying")
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// Keep makes one pass. It writes nothing when all is in order.
func (k *Keeper) Keep(ctx context.Context, now time.Time) error {
	release, err := k.readRelease(ctx)
	if err != nil {
		return err
	}
	// Once the user's authority has been copied, trouble with its Secret must not stop renewals.
	supplied, suppliedErr := k.supplied(ctx, release.CASecret, now)
	keys, err := k.keepKeys(ctx, release, supplied, now)
	if err != nil {
		return errors.Join(suppliedErr, err)
	}
	k.observe(KeysSecret, keys, hubCA, etcdCA)
	bundles, err := release.bundles(keys)
	errs := []error{suppliedErr, err}
	for _, bundle := range bundles {
		if bundle.name == Manager {
			errs = append(errs, k.keepOwn(release, bundle, keys, now))
		} else {
			errs = append(errs, k.keepSecret(ctx, release, bundle, keys, now))
		}
	}
	return errors.Join(errs...)
}

func (k *Keeper) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: k.namespace, Name: name}
}

func (k *Keeper) readRelease(ctx context.Context) (release, error) {
	settings, err := ReadSettings(ctx, k.host, k.namespace)
	s := release{Settings: settings, namespace: k.namespace, apiServer: &corev1.Service{}}
	if err != nil {
		return s, err
	}
	if s.Lifetime.Duration < minLifetime {
		return s, fmt.Errorf("certificates.lifetime is %s: use %s or more", s.Lifetime.Duration, minLifetime)
	}
	if s.EtcdMembers > 0 {
		s.etcd = &corev1.Service{}
		if err := k.host.Get(ctx, k.key(Etcd), s.etcd); err != nil {
			return s, err
		}
	}
	return s, k.host.Get(ctx, k.key(APIServer), s.apiServer)
}

func (k *Keeper) supplied(ctx context.Context, name string, now time.Time) (*pki.Authority, error) {
	if name == "" {
		return nil, nil
	}
	var secret corev1.Secret
	var authority *pki.Authority
	err := k.host.Get(ctx, k.key(name), &secret)
	if err == nil {
		authority, err = pki.ParseAuthority(Keys(secret.Data).pair("tls"))
	}
	if err == nil {
		if expiry, _ := pki.Expiry(authority.Cert); expiry.Before(now) {
			err = fmt.Errorf("it expired on %s", expiry.Format(time.DateOnly))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("certificates.caSecret: %w; put a CA's certificate and key into the Secret %s, as tls.crt and tls.key", err, k.key(name))
	}
	return authority, nil
}

func (k *Keeper) keepKeys(ctx context.Context, s release, supplied *pki.Authority, now time.Time) (Keys, error) {
	var owners []metav1.OwnerReference
	store := "an external etcd, under " + s.ExternalEtcd
	if s.EtcdMembers > 0 {
		var etcd appsv1.StatefulSet
		if err := k.host.Get(ctx, k.key(Etcd), &etcd); err != nil {
			return nil, err
		}
		// The volumes are read from the StatefulSet, because a failed upgrade changes the settings but not the StatefulSet.
		store = "the volumes"
		for _, claim := range etcd.Spec.VolumeClaimTemplates {
			store += " " + claim.Name
		}
		if !s.KeepData {
			// Its volumes go with the StatefulSet, so the keys last exactly as long as the data.
			owners = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: etcd.Name, UID: etcd.UID}}
		}
	}
	return k.write(ctx, KeysSecret, owners, func(secret *corev1.Secret) (keys Keys, err error) {
		// A different store may hold an older state of this hub, so the hub is paused as it is after a restore.
		if last := secret.Annotations[storeAnnotation]; last != "" && last != store {
			metav1.SetMetaDataAnnotation(&secret.ObjectMeta, RestoredAnnotation, "the hub's data is now in "+store+", and was in "+last)
		}
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, storeAnnotation, store)
		held := Keys(secret.Data)
		if held == nil {
			if s.CASecret != "" && supplied == nil {
				return nil, errors.New("no keys are made until that authority can be used")
			}
			if held, err = k.firstKeys(ctx); err != nil {
				return nil, err
			}
		}
		if err := held.Check(); err != nil {
			return nil, fmt.Errorf("it is damaged: %w; run `navarch restore`", err)
		}
		return held.renewed(supplied, now)
	})
}

// firstKeys generates keys, unless the release has had keys before. New keys would make the hub's data unreadable.
func (k *Keeper) firstKeys(ctx context.Context) (Keys, error) {
	err := k.host.Get(ctx, k.key(APIServer), &corev1.Secret{})
	if err == nil {
		return nil, fmt.Errorf("it is gone, though the Secret %s was made from it: put it back, or run `navarch restore`", APIServer)
	}
	if !apierrors.IsNotFound(err) {
		return nil, err
	}
	return newKeys()
}

func (k *Keeper) keepSecret(ctx context.Context, s release, b bundle, keys Keys, now time.Time) error {
	// The certificates contain the Services' addresses, so they are deleted with the Services at uninstall.
	owners := []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: s.apiServer.Name, UID: s.apiServer.UID}}
	files, err := k.write(ctx, b.name, owners, func(held *corev1.Secret) (Keys, error) { return b.files(keys, held.Data, now) })
	for _, leaf := range b.leaves {
		k.observe(b.name, files, leaf.name)
	}
	return err
}

func (k *Keeper) write(ctx context.Context, name string, owners []metav1.OwnerReference, next func(*corev1.Secret) (Keys, error)) (Keys, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: k.namespace, Name: name}}
	result, err := controllerutil.CreateOrUpdate(ctx, k.host, secret, func() (err error) {
		metav1.SetMetaDataLabel(&secret.ObjectMeta, "app.kubernetes.io/name", "navarch")
		secret.OwnerReferences = owners
		secret.Data, err = next(secret)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the Secret %s: %w", k.key(name), err)
	}
	if result != controllerutil.OperationResultNone {
		log.FromContext(ctx).Info("Wrote keys or certificates", "secret", name)
	}
	return secret.Data, nil
}

func (k *Keeper) keepOwn(s release, b bundle, keys Keys, now time.Time) error {
	files, err := b.files(keys, k.own, now)
	if err != nil {
		return err
	}
	// One file holds certificate and key, so that no reader sees a mix of two pairs.
	const pairFile, caFile = "tls.pem", "ca.crt"
	config := clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"hub": {Server: "https://" + net.JoinHostPort(s.apiServer.Spec.ClusterIP, "443"), CertificateAuthority: caFile}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"hub": {ClientCertificate: pairFile, ClientKey: pairFile}},
		Contexts:       map[string]*clientcmdapi.Context{"hub": {Cluster: "hub", AuthInfo: "hub"}},
		CurrentContext: "hub",
	}
	kubeconfig, err := clientcmd.Write(config)
	if err != nil {
		return err
	}
	pair := files.pair("tls")
	// The kubeconfig comes last, as init waits for it.
	for _, file := range [][2]string{{caFile, string(files[caFile])}, {pairFile, string(pair.Cert) + string(pair.Key)}, {"kubeconfig", string(kubeconfig)}} {
		if err := replaceFile(filepath.Join(k.dir, file[0]), file[1]); err != nil {
			return err
		}
	}
	k.own = files
	k.observe(Manager, files, "tls")
	return nil
}

func replaceFile(path, content string) error {
	if held, err := os.ReadFile(path); err == nil && string(held) == content {
		return nil
	}
	if err := os.WriteFile(path+".new", []byte(content), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (k *Keeper) observe(holder string, files Keys, names ...string) {
	for _, name := range names {
		if expiry, err := pki.Expiry(files.pair(name).Cert); err == nil {
			k.expiry.WithLabelValues(strings.TrimPrefix(holder, "navarch-") + "/" + name).Set(float64(expiry.Unix()))
		}
	}
}
