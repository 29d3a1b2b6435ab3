#!/bin/sh
# A stand-in for Cursor's `agent acp`, after its published protocol. It ends a turn by quoting our reply.
[ "$*" = acp ] || exit 2
send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
result() { send "\"id\":$id,\"result\":$1"; }
refuse() { send "\"id\":$id,\"error\":{\"code\":$1,\"message\":\"$2\"}"; }
say() {
    words=$(printf %s "$1" | tr -d '"{}[]')
    send '"method":"session/update","params":{"sessionId":"S","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"'"$words"'"}}}'
    result '{"stopReason":"end_turn"}'
}
ask() {
    send "\"id\":\"theirs\",\"method\":\"$1\",\"params\":$2"
    read -r reply
    say "heard ${reply#*\"theirs\",}"
}

while read -r line; do
    id=${line#*\"id\":}
    id=${id%%,*}
    case $line in
    *'"initialize"'*) result '{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}' ;;
    *'"authenticate"'*cursor_login*) authenticated=yes && result '{}' ;;
    *'"session/new"'*)
        if [ "$authenticated" ]; then result '{"sessionId":"S"}'; else refuse -32000 'Authentication required'; fi
        ;;
    *'"session/load"'*) refuse -32603 'no such session' ;;
    *'"text":"question"'*)
        ask cursor/ask_question '{"questions":[{"id":"colour","prompt":"Which colour?","options":[{"id":"r","label":"Red"},{"id":"b","label":"Blue"}]}]}'
        ;;
    *'"text":"plan"'*) ask cursor/create_plan '{"name":"Shed","plan":"Paint the shed","todos":[]}' ;;
    *'"text":"novelty"'*) ask cursor/teleport '{}' ;;
    *'"session/prompt"'*) say 'prompt ran' ;;
    esac
done
