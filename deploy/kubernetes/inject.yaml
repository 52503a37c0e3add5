# Puts a pod that has the label weir.local/class under weir, with no change to its image.
# The API server does this itself: there is no webhook to run, or to be down.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: weir
spec:
  # A pod that cannot be changed runs unscheduled.
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  matchConstraints:
    objectSelector:
      matchExpressions:
        - {key: weir.local/class, operator: Exists}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        # The socket's folder is mounted, since each new daemon makes a new socket.
        expression: >
          Object{spec: Object.spec{
            volumes: [
              Object.spec.volumes{name: "weir-lib", hostPath: Object.spec.volumes.hostPath{
                path: "/opt/weir/lib/weir", type: "Directory"}},
              Object.spec.volumes{name: "weir-socket", hostPath: Object.spec.volumes.hostPath{
                path: "/run/weir", type: "DirectoryOrCreate"}}
            ],
            containers: object.spec.containers.map(container, Object.spec.containers{
              name: container.name,
              env: [
                Object.spec.containers.env{
                  name: "WEIR_CLASS", value: object.metadata.labels["weir.local/class"]}
              ],
              volumeMounts: [
                Object.spec.containers.volumeMounts{
                  name: "weir-lib", mountPath: "/usr/lib/weir", readOnly: true},
                Object.spec.containers.volumeMounts{
                  name: "weir-lib", mountPath: "/etc/ld.so.preload", subPath: "ld.so.preload",
                  readOnly: true},
                Object.spec.containers.volumeMounts{
                  name: "weir-socket", mountPath: "/run/weir", readOnly: true}
              ]
            })
          }}
    - patchType: JSONPatch
      jsonPatch:
        # All of a pod's processes are one job, unless the pod names another.
        expression: >
          object.spec.containers.transformList(index, container,
            !container.env.exists(variable, variable.name == "WEIR_JOB"),
            JSONPatch{op: "add", path: "/spec/containers/" + string(index) + "/env/-", value: dyn({
              "name": dyn("WEIR_JOB"),
              "valueFrom": dyn({"fieldRef": {"fieldPath": "metadata.uid"}})})})
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: weir
spec:
  policyName: weir
