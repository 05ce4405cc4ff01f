version: "2"
run:
  timeout: 30m
  build-tags: [browser, chaos, chart, differential, upgrade]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, ginkgolinter, gocritic, intrange, noctx, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    forbidigo:
      forbid:
      - {pattern: '^time\.Sleep$', msg: wait on a condition}
    nolintlint: {require-explanation: true, require-specific: true}
    revive:
      rules: [{name: exported}, {name: package-comments}, {name: unused-parameter}, {name: indent-error-flow}, {name: var-naming}]
    # Imports run one way: from wiring to commands and controllers to decisions, and from a later stage of the pipeline to an earlier one.
    depguard:
      rules:
        everywhere:
          deny:
          - {pkg: sigs.k8s.io/controller-runtime/pkg/client/fake, desc: test against a real API server}
          - {pkg: k8s.io/client-go/kubernetes/fake, desc: test against a real API server}
          - {pkg: k8s.io/client-go/dynamic/fake, desc: test against a real API server}
          - {pkg: github.com/karmada-io/karmada, desc: only Karmada's API module may be imported}
        apis:
          files: ['**/pkg/apis/**']
          deny:
          - {pkg: github.com/navarch-io/navarch/pkg/internal, desc: the API depends on nothing of ours}
        internal:
          files: ['**/pkg/internal/**', '**/pkg/apis/**', '!$test']
          deny:
          - {pkg: github.com/navarch-io/navarch/pkg/cli, desc: only programs and tests import the wiring}
          - {pkg: github.com/navarch-io/navarch/pkg/manager, desc: only programs and tests import the wiring}
          - {pkg: github.com/navarch-io/navarch/pkg/sandbox, desc: only programs and tests import the wiring}
        below-commands:
          files: ['**/pkg/internal/**', '!**/pkg/internal/command/**', '!$test']
          deny:
          - {pkg: github.com/navarch-io/navarch/pkg/internal/command, desc: only the wiring imports commands}
        below-controllers:
          files: ['**/pkg/internal/**', '!**/controller/**', '!**/pkg/internal/controllertest/**', '!$test']
          deny:
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/claim/controller, desc: only the wiring imports controllers}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/place/controller, desc: only the wiring imports controllers}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/render/controller, desc: only the wiring imports controllers}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/report/controller, desc: only the wiring imports controllers}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/cluster/controller, desc: only the wiring imports controllers}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/node/controller, desc: only the wiring imports controllers}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/interpreter/controller, desc: only the wiring imports controllers}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/federation/controller, desc: only the wiring imports controllers}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/permember, desc: only the wiring imports controllers}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/report/permember, desc: only the wiring imports controllers}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/cluster/permember, desc: only the wiring imports controllers}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/node/permember, desc: only the wiring imports controllers}
        stage-claim:
          files: ['**/pipeline/claim/**', '!$test']
          deny:
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/place, desc: a stage imports only earlier stages}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/render, desc: a stage imports only earlier stages}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/deliver, desc: a stage imports only earlier stages}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/report, desc: a stage imports only earlier stages}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/simulate, desc: a stage imports only earlier stages}
        stage-place:
          files: ['**/pipeline/place/**', '!$test']
          deny:
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/render, desc: a stage imports only earlier stages}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/deliver, desc: a stage imports only earlier stages}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/report, desc: a stage imports only earlier stages}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/simulate, desc: a stage imports only earlier stages}
        stage-render:
          files: ['**/pipeline/render/**', '!$test']
          deny:
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/deliver, desc: a stage imports only earlier stages}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/report, desc: a stage imports only earlier stages}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/simulate, desc: a stage imports only earlier stages}
        stage-deliver:
          files: ['**/pipeline/deliver/**', '!$test']
          deny:
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/report, desc: a stage imports only earlier stages}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline/simulate, desc: a stage imports only earlier stages}
        kube:
          files: ['**/pkg/internal/kube/**', '!$test']
          deny:
          - {pkg: github.com/navarch-io/navarch/pkg/internal/pipeline, desc: the plumbing knows nothing of this area}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/cluster, desc: the plumbing knows nothing of this area}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/node, desc: the plumbing knows nothing of this area}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/federation, desc: the plumbing knows nothing of this area}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/install, desc: the plumbing knows nothing of this area}
        manager:
          files: [$all, '!**/pkg/internal/command/**', '!**/pkg/cli/**']
          deny:
          - {pkg: k8s.io/kubectl, desc: it would add to the manager's memory}
        per-member:
          files: ['**/permember/**', '**/pkg/internal/cluster/member/**', '!$test']
          deny:
          - {pkg: github.com/navarch-io/navarch/pkg/internal/hub$, desc: a member's controllers see the hub only through member.Hub}
        decisions:
          list-mode: strict
          files:
          - '**/pkg/internal/pipeline/{claim,place,render,deliver,report}/**'
          - '**/pkg/internal/{cluster/availability,hub/names,interpreter,kube/managedfields,node/lifecycle,node/toleration}/*.go'
          - '!**/{controller,permember,view}/**'
          - '!$test'
          allow:
          - $gostd
          - github.com/karmada-io/api
          - k8s.io/api/
          - k8s.io/apimachinery
          - k8s.io/client-go/util/jsonpath
          - k8s.io/component-helpers
          - k8s.io/klog
          - k8s.io/utils
          - sigs.k8s.io/structured-merge-diff
          - github.com/evanphx/json-patch/v5
          - github.com/fluxcd/cli-utils/pkg/kstatus/status
          - go.yaml.in/yaml/v3
          - github.com/navarch-io/navarch/pkg/apis
          - github.com/navarch-io/navarch/pkg/internal/cluster/availability
          - github.com/navarch-io/navarch/pkg/internal/hub/names
          - github.com/navarch-io/navarch/pkg/internal/interpreter$
          - github.com/navarch-io/navarch/pkg/internal/kube/managedfields
          - github.com/navarch-io/navarch/pkg/internal/kube/syncmap
          - github.com/navarch-io/navarch/pkg/internal/node/provider$
          - github.com/navarch-io/navarch/pkg/internal/node/toleration
          - github.com/navarch-io/navarch/pkg/internal/pipeline/claim
          - github.com/navarch-io/navarch/pkg/internal/pipeline/deliver
          - github.com/navarch-io/navarch/pkg/internal/pipeline/place
          - github.com/navarch-io/navarch/pkg/internal/pipeline/render
  exclusions:
    presets: [std-error-handling]
    rules:
    - {path: '_test\.go|test/harness/|/controllertest/', text: 'ST1001'}
    - {linters: [errcheck], text: 'fmt\.Fprint'}
    - {linters: [staticcheck], text: 'ST1005'} # Errors here are sentences for people, and some start with a name.
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/navarch-io/navarch]
