# A pod under weir, written out. With inject.yaml applied, the label weir.local/class does all this.
apiVersion: v1
kind: Pod
metadata:
  name: trainer
spec:
  restartPolicy: Never
  containers:
    - name: trainer
      image: trainer
      env:
        - {name: WEIR_CLASS, value: background}
        - name: WEIR_JOB
          valueFrom: {fieldRef: {fieldPath: metadata.uid}}
      resources:
        limits: {nvidia.com/gpu: 1}
      volumeMounts:
        - {name: weir-lib, mountPath: /usr/lib/weir, readOnly: true}
        - {name: weir-lib, mountPath: /etc/ld.so.preload, subPath: ld.so.preload, readOnly: true}
        - {name: weir-socket, mountPath: /run/weir, readOnly: true}
  volumes:
    - name: weir-lib
      hostPath: {path: /opt/weir/lib/weir, type: Directory}
    - name: weir-socket
      hostPath: {path: /run/weir, type: DirectoryOrCreate}
