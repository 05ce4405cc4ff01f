# Written from the types in volcano.sh/apis v1.15.2.
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  name: volcano-job
  annotations:
    navarch.io/interpret-phase: |
      -- An aborted Job has no Pods, and runs again only if someone resumes it.
      local ended = {Completed = "Succeeded", Failed = "Failed", Terminated = "Failed", Aborted = "Failed"}

      function InterpretPhase(job)
        local status = job.status or {}
        local phase = (status.state or {}).phase or "Pending"
        if phase == "Pending" and (status.running or 0) + (status.succeeded or 0) + (status.failed or 0) == 0 then
          return "Pending"
        end
        return ended[phase] or "Running"
      end
spec:
  target: {apiVersion: batch.volcano.sh/v1alpha1, kind: Job}
  customizations:
    componentResource:
      luaScript: |
        local kube = require("kube")

        function GetComponents(job)
          local spec, components = job.spec or {}, {}
          for i, task in ipairs(spec.tasks or {}) do
            components[i] = {
              name = task.name or "default" .. (i - 1),
              replicas = task.replicas or 0,
              replicaRequirements = kube.accuratePodRequirements(task.template or {}),
            }
          end
          return components
        end
    retention:
      luaScript: |
        -- Volcano fills in defaults and generated claim names inside two lists that can only be applied whole.
        local function fill(desired, observed, keys)
          for _, key in ipairs(keys) do
            if desired[key] == nil then desired[key] = observed[key] end
          end
        end

        function Retain(desired, observed)
          local want, have = desired.spec or {}, observed.spec or {}
          for i, task in ipairs(want.tasks or {}) do
            local live = (have.tasks or {})[i]
            if live and (task.name == nil or task.name == live.name) then
              if task.minAvailable == nil and live.minAvailable ~= nil then
                task.minAvailable = math.min(live.minAvailable, task.replicas or 0)
              end
              fill(task, live, {"name", "maxRetry"})
              fill((task.template or {}).spec or {}, (live.template or {}).spec or {}, {"dnsPolicy"})
            end
          end
          for _, volume in ipairs(want.volumes or {}) do
            for _, live in ipairs(have.volumes or {}) do
              if live.mountPath == volume.mountPath then fill(volume, live, {"volumeClaimName"}) end
            end
          end
          return desired
        end
    healthInterpretation:
      luaScript: |
        function InterpretHealth(job)
          local phase = ((job.status or {}).state or {}).phase
          return phase == "Running" or phase == "Completing" or phase == "Completed"
        end
    statusAggregation:
      luaScript: |
        -- The counts are added up already. The state is that of the member whose phase comes first here.
        local rank = {
          Failed = 1, Terminated = 2, Aborted = 3, Terminating = 4, Aborting = 5,
          Restarting = 6, Pending = 7, Running = 8, Completing = 9, Completed = 10,
        }

        function AggregateStatus(job, items)
          local first, firstRank
          for _, item in ipairs(items or {}) do
            local status = item.status or {}
            if (status.state or {}).phase == nil then
              status = {state = {phase = "Pending", message = item.clusterName .. " has no state to report"}}
            end
            local place = rank[status.state.phase] or rank.Pending
            if first == nil or place < firstRank then first, firstRank = status, place end
          end
          if first and job.status then
            job.status.state, job.status.conditions = first.state, first.conditions
          end
          return job
        end
    dependencyInterpretation:
      luaScript: |
        local kube = require("kube")

        function GetDependencies(job)
          local spec, namespace, all = job.spec or {}, job.metadata.namespace, {}
          for _, task in ipairs(spec.tasks or {}) do
            for _, dependency in ipairs(kube.getPodDependencies(task.template or {}, namespace)) do
              table.insert(all, dependency)
            end
          end
          for _, volume in ipairs(spec.volumes or {}) do
            if volume.volumeClaimName and not volume.volumeClaim then
              table.insert(all, {apiVersion = "v1", kind = "PersistentVolumeClaim", namespace = namespace, name = volume.volumeClaimName})
            end
          end
          return all
        end
