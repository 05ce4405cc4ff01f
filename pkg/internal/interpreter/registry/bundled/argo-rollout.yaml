# Written from the types in github.com/argoproj/argo-rollouts v1.10.2.
# The general rule has its replicas, from the scale subresource.
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  name: argo-rollout
spec:
  target: {apiVersion: argoproj.io/v1alpha1, kind: Rollout}
  customizations:
    healthInterpretation:
      luaScript: |
        -- The phase counts only once the generation, which a Rollout reports as a string, is observed.
        function InterpretHealth(rollout)
          local status = rollout.status or {}
          return status.phase == "Healthy" and tonumber(status.observedGeneration or "") == (rollout.metadata.generation or 1)
        end
    statusAggregation:
      luaScript: |
        -- The counts and conditions are merged already. The phase is the first here that any member has.
        local rank = {Degraded = 1, Progressing = 2, Paused = 3, Healthy = 4}

        function AggregateStatus(rollout, items)
          if items == nil or rollout.status == nil then return rollout end
          local phase, message
          for _, item in ipairs(items) do
            local status = item.status or {}
            local own, why = status.phase, status.message
            if rank[own or ""] == nil or own == "Healthy" and not (item.applied and item.health == "Healthy") then
              own, why = "Progressing", item.appliedMessage or "waiting for its controller"
            end
            if phase == nil or rank[own] < rank[phase] then
              phase, message = own, why and #items > 1 and item.clusterName .. ": " .. why or why
            end
          end
          rollout.status.phase, rollout.status.message = phase, message
          return rollout
        end
    dependencyInterpretation:
      luaScript: |
        local kube = require("kube")

        function GetDependencies(rollout)
          local spec, namespace = rollout.spec or {}, rollout.metadata.namespace
          local all = kube.getPodDependencies(spec.template or {}, namespace)
          local function add(apiVersion, kind, name)
            if name and name ~= "" then
              table.insert(all, {apiVersion = apiVersion, kind = kind, namespace = namespace, name = name})
            end
          end
          local function addTemplates(templates)
            for _, template in ipairs(templates or {}) do
              if not template.clusterScope then add("argoproj.io/v1alpha1", "AnalysisTemplate", template.templateName) end
            end
          end

          local workload = spec.workloadRef or {}
          add(workload.apiVersion or "apps/v1", workload.kind or "Deployment", workload.name)
          local blueGreen, canary = (spec.strategy or {}).blueGreen or {}, (spec.strategy or {}).canary or {}
          add("v1", "Service", blueGreen.activeService)
          add("v1", "Service", blueGreen.previewService)
          add("v1", "Service", canary.stableService)
          add("v1", "Service", canary.canaryService)
          add("v1", "Service", (canary.pingPong or {}).pingService)
          add("v1", "Service", (canary.pingPong or {}).pongService)
          addTemplates((blueGreen.prePromotionAnalysis or {}).templates)
          addTemplates((blueGreen.postPromotionAnalysis or {}).templates)
          addTemplates((canary.analysis or {}).templates)
          for _, step in ipairs(canary.steps or {}) do
            addTemplates((step.analysis or {}).templates)
            addTemplates((step.experiment or {}).analyses)
          end
          return all
        end
