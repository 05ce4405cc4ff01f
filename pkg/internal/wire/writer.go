package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/metrics"

	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/quickjson"
)

// Write is a request that changes one object.
type Write struct {
	Method   string
	Resource schema.GroupVersionResource
	// Name is empty for a create.
	Namespace, Name, Subresource string
	// Query is encoded already.
	Query               string
	ContentType, Accept string
	Body                []byte
}

// Writer sends writes as a rest.RESTClient does, with no limit to their rate and for a third of the work.
// It reads only a plain success itself. Any other answer goes on to such a client, for its errors, warnings, redirects and retries.
type Writer struct {
	client   *http.Client
	standard *rest.RESTClient
	server   url.URL
	agent    string
}

// NewWriter returns a Writer for the server in config.
func NewWriter(config *rest.Config, httpClient *http.Client) (*Writer, error) {
	config = metadata.ConfigFor(config)
	config.QPS, config.RateLimiter = -1, nil
	direct, handedOn := *httpClient, *httpClient
	direct.Transport = cmp.Or(httpClient.Transport, http.DefaultTransport)
	handedOn.Transport = replay{direct.Transport}
	standard, err := rest.UnversionedRESTClientForConfigAndClient(config, &handedOn)
	if err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	server.Path, server.RawPath = strings.TrimSuffix(path.Join("/", server.Path), "/"), ""
	return &Writer{client: &direct, standard: standard, server: *server, agent: config.UserAgent}, nil
}

// Unchecked is the query for a body that our own code has encoded. It spares the server a search for unknown and repeated fields,
// for warnings that nobody reads. An apply refuses unknown fields all the same.
const Unchecked = "fieldManager=" + names.FieldManager + "&fieldValidation=" + metav1.FieldValidationIgnore

var answers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Send passes the server's answer to read, which must not keep it.
func (w *Writer) Send(ctx context.Context, write Write, read func(answer []byte) error) error {
	if (write.Name == "") != (write.Method == http.MethodPost) {
		// A DELETE would take the whole collection.
		return errors.New("every write but a create needs the name of its object")
	}
	for _, name := range []string{write.Namespace, write.Name} {
		if faults := rest.IsValidPathSegmentName(name); len(faults) > 0 {
			return fmt.Errorf("the name %q %s", name, faults[0])
		}
	}
	// Both are the work of the http.Client, which the short path goes around.
	if w.client.Timeout > 0 || w.server.User != nil {
		return w.handOn(ctx, write, read)
	}
	response, err := w.client.Transport.RoundTrip(w.request(ctx, write))
	if err != nil || response.StatusCode < http.StatusOK || response.StatusCode > http.StatusAccepted || response.Header["Warning"] != nil {
		first := &attempt{response: response, err: err}
		defer first.drop()
		return w.handOn(context.WithValue(ctx, attemptKey{}, first), write, read)
	}
	metrics.RequestResult.Increment(ctx, strconv.Itoa(response.StatusCode), write.Method, w.server.Host)
	answer := answers.Get().(*bytes.Buffer)
	answer.Reset()
	_, err = answer.ReadFrom(response.Body)
	if _ = response.Body.Close(); err == nil {
		err = read(answer.Bytes())
	}
	if answer.Cap() <= quickjson.KeptBytes {
		answers.Put(answer)
	}
	return err
}

func (w *Writer) request(ctx context.Context, write Write) *http.Request {
	address := w.server
	address.Path, address.RawQuery = write.path(address.Path), write.Query
	body := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(write.Body)), nil }
	values := []string{write.ContentType, write.Accept, w.agent}
	request := http.Request{
		Method: write.Method, URL: &address, Host: address.Host, ContentLength: int64(len(write.Body)), GetBody: body,
		Header: http.Header{"Content-Type": values[0:1:1], "Accept": values[1:2:2], "User-Agent": values[2:3:3]},
	}
	request.Body, _ = body()
	return request.WithContext(ctx)
}

func (w Write) path(prefix string) string {
	root, namespaces := "apis", ""
	if w.Resource.Group == "" {
		root = "api"
	}
	if w.Namespace != "" {
		namespaces = "namespaces"
	}
	joined := append(make([]byte, 0, 256), prefix...)
	for _, segment := range []string{root, w.Resource.Group, w.Resource.Version, namespaces, w.Namespace, w.Resource.Resource, w.Name, w.Subresource} {
		if segment != "" {
			joined = append(append(joined, '/'), segment...)
		}
	}
	return string(joined)
}

func (w *Writer) handOn(ctx context.Context, write Write, read func(answer []byte) error) error {
	request := w.standard.Verb(write.Method).AbsPath(write.path("")).
		SetHeader("Content-Type", write.ContentType).SetHeader("Accept", write.Accept).Body(write.Body)
	query, err := url.ParseQuery(write.Query)
	if err != nil {
		return err
	}
	for name := range query {
		request.Param(name, query.Get(name))
	}
	result := request.Do(ctx)
	answer, err := result.Raw()
	if err != nil {
		// Only Error reads the server's own reason.
		return cmp.Or(result.Error(), err)
	}
	return read(answer)
}

type attemptKey struct{}

// attempt is what became of a write that has been sent once.
type attempt struct {
	response *http.Response
	err      error
	replayed bool
}

func (a *attempt) drop() {
	if !a.replayed && a.response != nil {
		_ = a.response.Body.Close()
	}
}

// replay answers a request with its context's attempt, so that handing a write on does not send it twice.
type replay struct{ next http.RoundTripper }

func (r replay) RoundTrip(request *http.Request) (*http.Response, error) {
	first, _ := request.Context().Value(attemptKey{}).(*attempt)
	if first == nil || first.replayed {
		return r.next.RoundTrip(request)
	}
	if first.replayed = true; request.Body != nil {
		_ = request.Body.Close()
	}
	return first.response, first.err
}
