package aggregate_test

import (
	"encoding/json"
	"fmt"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

// generation is every template's.
const generation = 5

var (
	now      = time.Date(2030, 1, 1, 12, 0, 0, 0, time.Local)
	template = metav1.ObjectMeta{Name: "web", Generation: generation}
)

func minute(n int) *metav1.Time { return new(metav1.NewTime(now.Add(time.Duration(n) * time.Minute))) }

// runs is the report of a target that has the present content. A status that is a string is taken as JSON.
func runs(share int32, status any) aggregate.Report {
	raw, err := json.Marshal(status)
	if err != nil {
		panic(err)
	}
	if text, ok := status.(string); ok {
		raw = []byte(text)
	}
	return aggregate.Report{Target: true, Share: share, Status: raw, Current: true}
}

func outdated(report aggregate.Report) aggregate.Report {
	report.Current = false
	return report
}

func leftOver(status any) aggregate.Report {
	return aggregate.Report{Status: runs(0, status).Status, Current: true}
}

func unreachable(share int32) aggregate.Report {
	return aggregate.Report{Target: true, Share: share, Unknown: true}
}

func awaited(share int32) aggregate.Report {
	return aggregate.Report{Target: true, Share: share, Awaited: true}
}

func refusing(share int32) aggregate.Report { return aggregate.Report{Target: true, Share: share} }

// divided names the members m1 onwards.
func divided(reports ...aggregate.Report) aggregate.Totals {
	for i := range reports {
		reports[i].Cluster = fmt.Sprint("m", i+1)
	}
	return aggregate.Totals{Reports: reports, BindingCurrent: true, Now: now}
}

func duplicated(reports ...aggregate.Report) aggregate.Totals {
	totals := divided(reports...)
	totals.Duplicated = true
	return totals
}

func perMember(reports ...aggregate.Report) aggregate.Totals {
	totals := duplicated(reports...)
	totals.PerMember = true
	return totals
}

type object[T any] interface {
	*T
	runtime.Object
}

// write returns a template after one status write, and whether there was one to make.
func write[T any, P object[T]](g Gomega, before P, totals aggregate.Totals) (after P, written bool) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(before)
	g.Expect(err).NotTo(HaveOccurred())
	kinds, _, err := scheme.Scheme.ObjectKinds(before)
	g.Expect(err).NotTo(HaveOccurred())
	stored := &unstructured.Unstructured{Object: content}
	stored.SetGroupVersionKind(kinds[0])

	status, err := aggregate.Template(stored, totals)
	g.Expect(err).NotTo(HaveOccurred())
	if status != nil {
		content["status"] = status
	}
	after = new(T)
	g.Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(content, after)).To(Succeed())
	return after, status != nil
}

// add is write for each of the totals in turn. It also checks that the same totals later cost no further write.
func add[T any, P object[T]](g Gomega, template P, steps ...aggregate.Totals) P {
	for _, totals := range steps {
		template, _ = write(g, template, totals)
		totals.Now = totals.Now.Add(time.Hour)
		_, again := write(g, template, totals)
		g.Expect(again).To(BeFalse(), "the status does not settle")
	}
	return template
}
