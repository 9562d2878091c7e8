# Runs conform in four shards on the broker whose URL is in the secret "conform", under the key "url".
# docs/reports.md has the commands. To change the number of shards, change completions, parallelism and SHARDS alike.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: conform-results
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: conform-run
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 1
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      # On SIGTERM conform deletes its queues and writes its reports.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 65534
      containers:
        - name: conform
          image: conform
          imagePullPolicy: IfNotPresent
          workingDir: /results
          command: [sh, -c]
          # The verdict is the report job's to give, so a shard succeeds once it has written its results.
          args:
            - |
              shard=$((JOB_COMPLETION_INDEX + 1))
              rm -rf "shard-$shard"
              conform run --url "$BROKER_URL" --shard "$shard/$SHARDS" --out "shard-$shard" &
              trap 'kill $!; wait $!; exit 1' TERM
              wait $!
              test -f "shard-$shard/results.json"
          env:
            - name: SHARDS
              value: "4"
            - name: BROKER_URL
              valueFrom:
                secretKeyRef: {name: conform, key: url}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          volumeMounts:
            - {name: results, mountPath: /results}
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: conform-results}
