package pause_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
)

var _ = Describe("The pause in force", func() {
	const paused, resumed = v1alpha1.PausedAnnotation, v1alpha1.ResumedAnnotation
	all := &v1alpha1.Pause{Since: new(metav1.NewMicroTime(time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC))), Reason: "restored", All: true}
	const hubs = "paused with the whole hub since 2030-01-02T03:04:05Z (restored)"

	DescribeTable("is", func(annotations map[string]string, hub *v1alpha1.Pause, want string) {
		got := ""
		if found := pause.Of(&metav1.ObjectMeta{Annotations: annotations}, hub); found != nil {
			got = pause.Describe(found)
		}
		Expect(got).To(Equal(want))
	},
		Entry("none", nil, nil, ""),
		Entry("the hub's", nil, all, hubs),
		Entry("the member's own before the hub's", map[string]string{paused: `{"reason":"fire"}`}, all, "paused (fire)"),
		Entry("one written by hand", map[string]string{paused: "maintenance"}, nil, "paused (maintenance)"),
		Entry("one with no value", map[string]string{paused: ""}, nil, "paused"),
		Entry("none for a member that was let go", map[string]string{resumed: "2030-01-02T03:04:05.000000Z"}, all, ""),
		Entry("the hub's for one that was let go from an earlier pause", map[string]string{resumed: "2030-01-02T03:04:04.999999Z"}, all, hubs),
		Entry("the hub's if that has no time", map[string]string{resumed: ""}, &v1alpha1.Pause{All: true}, "paused with the whole hub"),
	)
})
