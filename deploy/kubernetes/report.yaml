# Merges the shards of run.yaml into /results/merged. This job succeeds if and only if everything held.
apiVersion: batch/v1
kind: Job
metadata:
  name: conform-report
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65534
      containers:
        - name: conform
          image: conform
          imagePullPolicy: IfNotPresent
          workingDir: /results
          command: [sh, -c]
          args:
            - conform report shard-* --out merged
          volumeMounts:
            - {name: results, mountPath: /results}
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: conform-results}
