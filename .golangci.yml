version: "2"
run:
  timeout: 30m
  build-tags: [browser, chaos, chart, upgrade]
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
    # Imports run one way: wiring → commands and controllers → member → decisions → apis.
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
        below-controllers:
          files:
          - '**/pkg/internal/**'
          - '!**/pkg/internal/command/**'
          - '!**/pkg/internal/controller/**'
          - '!**/pkg/internal/controllertest/**'
          - '!**/pkg/internal/permember/**'
          - '!$test'
          deny:
          - {pkg: github.com/navarch-io/navarch/pkg/internal/command, desc: only the wiring imports commands}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/controller, desc: only the wiring imports controllers}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/permember, desc: only the wiring imports controllers}
        manager:
          files: [$all, '!**/pkg/internal/command/**', '!**/pkg/cli/**']
          deny:
          - {pkg: k8s.io/kubectl, desc: it would add to the manager's memory}
        per-member:
          files: ['**/pkg/internal/permember/**', '**/pkg/internal/member/**', '!$test']
          deny:
          - {pkg: github.com/navarch-io/navarch/pkg/internal/hub, desc: a member's controllers see the hub only through member.Hub}
          - {pkg: github.com/navarch-io/navarch/pkg/internal/controller, desc: a member's controllers see the hub only through member.Hub}
        decisions:
          list-mode: strict
          files:
          - '**/pkg/internal/{aggregate,bind,claim,depend,drift,failover,fields,fit,interpret,names,nodefate,nodepool,order,override,ownership,removal,render,rollout,schedule,tolerate,vgpu,volume}/**'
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
          - github.com/navarch-io/navarch/pkg/internal/aggregate
          - github.com/navarch-io/navarch/pkg/internal/bind
          - github.com/navarch-io/navarch/pkg/internal/booking
          - github.com/navarch-io/navarch/pkg/internal/claim
          - github.com/navarch-io/navarch/pkg/internal/depend
          - github.com/navarch-io/navarch/pkg/internal/failover
          - github.com/navarch-io/navarch/pkg/internal/fields
          - github.com/navarch-io/navarch/pkg/internal/fit
          - github.com/navarch-io/navarch/pkg/internal/interpret
          - github.com/navarch-io/navarch/pkg/internal/names
          - github.com/navarch-io/navarch/pkg/internal/nodepool
          - github.com/navarch-io/navarch/pkg/internal/order
          - github.com/navarch-io/navarch/pkg/internal/override
          - github.com/navarch-io/navarch/pkg/internal/provider$
          - github.com/navarch-io/navarch/pkg/internal/render
          - github.com/navarch-io/navarch/pkg/internal/rollout
          - github.com/navarch-io/navarch/pkg/internal/schedule
          - github.com/navarch-io/navarch/pkg/internal/tolerate
          - github.com/navarch-io/navarch/pkg/internal/vgpu
          - github.com/navarch-io/navarch/pkg/internal/volume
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
