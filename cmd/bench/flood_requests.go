package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/llm/llmtest"
)

const bulkSize = 250 << 10

func prose(size int) string {
	const sentence = "The parcel left our warehouse on Monday. "
	return strings.Repeat(sentence, size/len(sentence)+1)[:size]
}

func repeated(item string) string {
	return "[" + strings.Repeat(item+",", bulkSize/(len(item)+1)) + item + "]"
}

func manyKeys() string {
	var object strings.Builder
	for i := 0; object.Len() < bulkSize; i++ {
		fmt.Fprintf(&object, `,"%x":0`, i)
	}
	return "{" + object.String()[1:] + "}"
}

// toStore returns arguments of the tool store, which differ for each n.
func toStore(n int, held bool, items string) string {
	return fmt.Sprintf(`{"n":%d,"held":%t,"items":%s}`, n, held, items)
}

// floodedModel makes the calls that a message such as "report 64" asks for.
func floodedModel(r llmtest.Request) llmtest.Step {
	var kind string
	var count int
	if _, err := fmt.Sscanf(r.Last().Text, "%s %d", &kind, &count); err != nil || r.Last().Role != "user" {
		return llmtest.Step{Text: answer}
	}
	calls := make([]llmtest.Call, count)
	for i := range calls {
		if calls[i].Name = "report"; kind != "report" {
			calls[i] = llmtest.Call{Name: "store", Arguments: toStore(i, kind == "hold", repeated("0"))}
		}
	}
	return llmtest.Step{Calls: calls}
}

func (f *flooder) propose(ctx context.Context, query, tool, arguments, want string) error {
	body := fmt.Sprintf(`{"agent":"billing","tool":%q,"arguments":%s}`, tool, arguments)
	_, err := f.exchange(ctx, http.MethodPost, "/api/v1/calls"+query, strings.NewReader(body), want)
	return err
}

func (f *flooder) callTool(ctx context.Context, arguments, want string) error {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"store","arguments":%s}}`, arguments)
	_, err := f.exchange(ctx, http.MethodPost, "/mcp/billing", strings.NewReader(body), want)
	return err
}

const succeeded = `"outcome":"succeeded"`

func (f *flooder) allowedCalls(ctx context.Context) error {
	return atOnce(100, func(i int) error {
		return f.propose(ctx, "?wait", "store", toStore(i, false, repeated("0")), succeeded)
	})
}

func (f *flooder) gatewayCalls(ctx context.Context) error {
	return atOnce(100, func(i int) error { return f.callTool(ctx, toStore(i, false, repeated("0")), succeeded) })
}

func (f *flooder) heldCalls(ctx context.Context) error {
	shapes := []string{repeated(`{"b":0.5,"a":0}`), repeated(`1e300`), repeated(`{}`), manyKeys()}
	return atOnce(100, func(i int) error {
		return f.propose(ctx, "", "store", toStore(i, true, shapes[i%len(shapes)]), `"decision":"pending"`)
	})
}

// say sends a message, and waits for its run to reach the status.
func (f *flooder) say(ctx context.Context, conversationID, message string, want approval.RunStatus) (approval.Run, error) {
	run, err := f.Waiting().Send(ctx, apptest.NewRun{Agent: "support", ConversationID: conversationID, Message: message})
	for err == nil && run.Status.AtWork() {
		run, err = f.Waiting().Run(ctx, run.ID)
	}
	if err == nil && run.Status != want {
		err = fmt.Errorf("the run is %s, not %s: %s", run.Status, want, run.Error)
	}
	return run, err
}

func (f *flooder) smallSteps(ctx context.Context) error {
	return atOnce(100, func(int) error {
		_, err := f.say(ctx, "", "store 1", approval.RunCompleted)
		return err
	})
}

func (f *flooder) largeSteps(ctx context.Context) error {
	return atOnce(2, func(int) error {
		_, err := f.say(ctx, "", "hold 50", approval.RunPaused)
		return err
	})
}

// oversized are arguments that nearly fill a body, and so make an invalid call.
func oversized() string { return fmt.Sprintf(`{"text":%q}`, prose(approval.MaxBody-200)) }

const invalid = `"decision":"invalid"`

func (f *flooder) apiBodies(ctx context.Context) error {
	arguments := oversized()
	return atOnce(200, func(int) error { return f.propose(ctx, "", "store", arguments, invalid) })
}

func (f *flooder) gatewayBodies(ctx context.Context) error {
	arguments := oversized()
	return atOnce(200, func(int) error { return f.callTool(ctx, arguments, invalid) })
}

// unfinished sends n bodies of the size, all but their last byte.
func (f *flooder) unfinished(n int, path, header string, size int) error {
	const head = "POST %s HTTP/1.1\r\nHost: %s\r\n%s\r\nContent-Length: %d\r\n\r\n"
	return f.abandon(n, fmt.Sprintf(head, path, f.host(), header, size)+strings.Repeat("a", size-1))
}

func (f *flooder) unfinishedBodies(context.Context) error {
	return f.unfinished(500, "/api/v1/calls", "Authorization: Bearer "+f.Token, approval.MaxBody)
}

// unfinishedForms sends forms of the largest size that signing in takes, and of that of other bodies.
func (f *flooder) unfinishedForms(context.Context) error {
	const form = "Content-Type: application/x-www-form-urlencoded"
	return errors.Join(f.unfinished(1000, "/login", form, 16<<10), f.unfinished(1000, "/login", form, approval.MaxBody))
}

func (f *flooder) largeResults(ctx context.Context) error {
	return atOnce(200, func(i int) error {
		call, err := f.Waiting().Propose(ctx, apptest.NewCall{Agent: "billing", Tool: "report", Arguments: "{}"})
		if err == nil && len(call.Result) != approval.MaxResult {
			err = fmt.Errorf("the call is %s, with a result of %d bytes", call.Outcome, len(call.Result))
		}
		if i == 0 {
			f.callID = call.ID
		}
		return err
	})
}

const longList = "/api/v1/calls?limit=200"

func (f *flooder) lists(ctx context.Context) error {
	return atOnce(4, func(int) error {
		size, err := f.exchange(ctx, http.MethodGet, longList, http.NoBody, succeeded)
		if err == nil && size < 200*approval.MaxResult {
			err = fmt.Errorf("the list has only %d bytes", size)
		}
		return err
	})
}

func (f *flooder) unreadLists(context.Context) error { return f.unread(longList) }

func (f *flooder) unreadCalls(context.Context) error { return f.unread("/api/v1/calls/" + f.callID) }

func (f *flooder) largeRun(ctx context.Context) error {
	run, err := f.say(ctx, "", "report 64", approval.RunCompleted)
	f.runID = run.ID
	return err
}

func (f *flooder) unreadRuns(context.Context) error { return f.unread("/api/v1/runs/" + f.runID) }

func (f *flooder) longChat(ctx context.Context) error {
	for range 100 {
		run, err := f.say(ctx, f.conversationID, prose(approval.MaxMessage), approval.RunCompleted)
		if err != nil {
			return err
		}
		f.conversationID = run.ConversationID
	}
	return nil
}

func (f *flooder) unreadConversations(context.Context) error {
	return f.unread("/api/v1/conversations/" + f.conversationID)
}

func (f *flooder) unreadChatPages(context.Context) error {
	return f.unread("/chat/" + f.conversationID)
}

func (f *flooder) unreadChatEvents(context.Context) error {
	return f.unread("/chat/events?conversation=" + f.conversationID)
}
