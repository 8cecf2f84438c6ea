name: holdwater
description: Audit a trading backtest. Writes the verdict as the job's summary, and uploads look-ahead findings as SARIF.

inputs:
  directory:
    description: The project's folder, with holdwater.toml or [tool.holdwater] in pyproject.toml.
    default: .
  audit-file:
    description: A file from `holdwater export`, relative to that folder. It brings the trial count, the tries and the seal.
    default: ""
  since:
    description: A commit or branch. If given, there is no audit, and only look-ahead that is new since then fails the job.
    default: ""
  upload-sarif:
    description: "Needs the permission security-events: write."
    default: "true"
  fail-on-inconclusive:
    description: If false, only red flags and errors fail the job.
    default: "true"

outputs:
  status:
    description: passed, failed, inconclusive or error.
    value: ${{ steps.audit.outputs.status }}

runs:
  using: composite
  steps:
    - name: Install holdwater
      id: install
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/holdwater"
        "$RUNNER_TEMP/holdwater/bin/pip" install --quiet "$GITHUB_ACTION_PATH"

    - name: Audit
      id: audit
      shell: bash
      working-directory: ${{ inputs.directory }}
      env:
        AUDIT_FILE: ${{ inputs.audit-file }}
        SINCE: ${{ inputs.since }}
      run: |
        holdwater="$RUNNER_TEMP/holdwater/bin/holdwater"
        judge() {
          if [ -n "$SINCE" ]; then
            "$holdwater" check --since="$SINCE"
          elif [ -n "$AUDIT_FILE" ]; then
            id=$("$holdwater" import --json -- "$AUDIT_FILE" | sed -n 's/^  "audit_id": "\(.*\)",$/\1/p') || return 2
            "$holdwater" audit --audit-id "$id"
          else
            "$holdwater" audit
          fi
        }
        code=0
        judge > "$RUNNER_TEMP/holdwater.md" 2> "$RUNNER_TEMP/holdwater.log" || code=$?
        case $code in 0) status=passed ;; 1) status=failed ;; 3) status=inconclusive ;; *) status=error ;; esac
        if [ ! -s "$RUNNER_TEMP/holdwater.md" ]; then
          status=error
          { printf '# holdwater gave no verdict\n\n'; sed 's/^/    /' "$RUNNER_TEMP/holdwater.log"; } > "$RUNNER_TEMP/holdwater.md"
        fi
        # A file that cannot be read hides its leaks, so it is more than inconclusive.
        if [ "$status" = inconclusive ]; then
          "$holdwater" check --json ${SINCE:+"--since=$SINCE"} > "$RUNNER_TEMP/holdwater.json" || true
          if grep -q '^  "n_skipped": [1-9]' "$RUNNER_TEMP/holdwater.json"; then status=error; fi
        fi
        cat "$RUNNER_TEMP/holdwater.md" >> "$GITHUB_STEP_SUMMARY"
        echo "status=$status" >> "$GITHUB_OUTPUT"

    # Every finding, also with `since`: code scanning closes the alerts that an upload lacks.
    - name: Write SARIF
      id: sarif
      if: inputs.upload-sarif == 'true'
      shell: bash
      env:
        DIRECTORY: ${{ inputs.directory }}
      run: |
        "$RUNNER_TEMP/holdwater/bin/holdwater" check --sarif -- "$DIRECTORY" > "$RUNNER_TEMP/holdwater.sarif" ||
          test -s "$RUNNER_TEMP/holdwater.sarif"

    - name: Upload SARIF
      if: inputs.upload-sarif == 'true'
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ runner.temp }}/holdwater.sarif
        category: holdwater/${{ inputs.directory }}

    - name: Pass or fail
      id: gate
      shell: bash
      env:
        STATUS: ${{ steps.audit.outputs.status }}
        STRICT: ${{ inputs.fail-on-inconclusive }}
      run: |
        echo "holdwater: $STATUS. The job's summary has the reasons."
        [ "$STATUS" = passed ] || [ "$STATUS/$STRICT" = inconclusive/false ]
