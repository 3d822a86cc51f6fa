# A hook that holds back the first prompt of a resumed Gemini CLI, which would otherwise send it before it has loaded
# the conversation. Loading stamps the transcript with the session's id.
for _ in $(seq 300); do
    stamped=$(find "$GEMINI_CLI_HOME/.gemini/tmp" -name 'session-*.jsonl' -newer "$0" \
        -exec grep -lF '{"$set":{"sessionId"' {} +)
    sleep 0.2
    [ -z "$stamped" ] || break
done
: >"$0"
