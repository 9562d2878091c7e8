package refbroker_test

import (
	"fmt"
	"log"

	"github.com/conform/conform/refbroker"
)

func ExampleBroker_Arm() {
	broker, err := refbroker.New(refbroker.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer broker.Close()

	for _, action := range []refbroker.Action{
		refbroker.Reset, refbroker.CloseSocket, refbroker.Stall, refbroker.HoldConfirms, refbroker.Crash, refbroker.Restart,
		refbroker.Alarm, refbroker.CancelConsumer, refbroker.CloseChannel, refbroker.CloseConnection,
	} {
		if err := broker.Arm(refbroker.Fault{Do: action, After: "basic.publish", Nth: 3}); err != nil {
			fmt.Println(err)
		}
	}
	fmt.Println(len(broker.Unfired()), "faults wait for the third publish")
	// Output: 10 faults wait for the third publish
}
