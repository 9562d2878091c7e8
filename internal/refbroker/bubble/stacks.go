package bubble

import (
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// maxStackBytes is far more than a person can read, and bounds the report of a huge leak.
const maxStackBytes = 16 << 20

var bubbleInHeader = regexp.MustCompile(`^goroutine \d+ \[.*synctest bubble (\d+)`)

// currentBubble returns the number by which stack traces know the calling goroutine's bubble.
func currentBubble() string {
	header := make([]byte, 128)
	return bubbleOf(string(header[:runtime.Stack(header, false)]))
}

func bubbleOf(stack string) string {
	if match := bubbleInHeader.FindStringSubmatch(stack); match != nil {
		return match[1]
	}
	return ""
}

// stacksIn returns the stacks of a bubble's goroutines, without those of the simulation itself.
func stacksIn(bubble string) string {
	const mostShown = 50
	all := make([]byte, maxStackBytes)
	stacks := strings.Split(string(all[:runtime.Stack(all, true)]), "\n\n")
	stacks = slices.DeleteFunc(stacks, func(stack string) bool { return bubbleOf(stack) != bubble || isOurs(stack) })
	if len(stacks) > mostShown {
		stacks = append(stacks[:mostShown], "(more goroutines are left out)")
	}
	return strings.TrimSpace(strings.Join(stacks, "\n\n"))
}

func isOurs(stack string) bool {
	return slices.ContainsFunc([]string{"testing/synctest.Test(", "synctest.testingSynctestTest(", "bubble.(*run).inBubble(", "bubble.(*run).guard(", "simnet.(*Driver).run("},
		func(function string) bool { return strings.Contains(stack, function) })
}
