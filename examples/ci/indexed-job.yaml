# Spreads a batch over eight pods. Each prints its results, one JSON line a task, to its log.
# Build an image with subagent and your project in /project, and create the secret:
#   kubectl create secret generic anthropic --from-literal=key="$ANTHROPIC_API_KEY"
apiVersion: batch/v1
kind: Job
metadata:
  name: review
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  template:
    spec:
      # A container that restarts keeps its state volume, so --continue skips what it has done.
      restartPolicy: OnFailure
      containers:
        - name: subagent
          image: your-project-with-subagent
          workingDir: /project
          command: [sh, -c]
          # Kubernetes counts from 0, and turns $$ into $.
          args:
            - >-
              exec subagent run code-reviewer 'Review {}.' --each files.txt --continue
              --shard "$$((JOB_COMPLETION_INDEX + 1))/8" --max-budget-usd 5
          env:
            - name: XDG_STATE_HOME
              value: /state
            - name: ANTHROPIC_API_KEY
              valueFrom:
                secretKeyRef: { name: anthropic, key: key }
          volumeMounts:
            - { name: state, mountPath: /state }
      volumes:
        - { name: state, emptyDir: {} }
