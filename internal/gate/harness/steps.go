package harness

import (
	"fmt"
	"net/url"
	"slices"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/gate/appcheck"
	"github.com/conform/conform/internal/gate/protocol"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/target/fault"
)

func (st *stage) mark(name string) { st.marks = append(st.marks, name) }

// call makes a step's call, unless an application could not: so any subsequence of a scenario is one too.
func (st *stage) call(step *scenario.Call) {
	args, _ := completeArguments(step) // checked by Validate
	if queue, _ := args.Get("queue"); queue == scenario.ServerNamedQueue {
		args = args.With("queue", st.app.ServerNamedQueue)
	}
	request := protocol.Request{Call: step.Name, On: step.On, As: step.As, Args: args}
	var settles appcheck.Delivery
	on := st.app.Handle(step.On)
	switch {
	case st.app.Handle(step.As) != nil:
		return
	case step.Name == "connection.open":
		if request.On = ""; !st.address(&request) {
			return
		}
	case on == nil || !st.applies(step, on):
		st.note(history.Application, 0, "left out, as the application cannot make this call now")
		return
	case appcheck.Settles(step.Name):
		settles = on.Unsettled()[step.Pick%len(on.Unsettled())]
		request.Args = append(args, settles.Args...)
	case step.Name == "basic.publish" && !on.Confirms():
		request.Args = args.With("outcome", false)
	}
	if on != nil && !on.Alive() {
		st.mark("call on a dead handle")
	} else if !st.app.AllSettled() {
		st.mark("calls overlapped")
	}
	request.ID = st.send(st.prefixed(request))
	st.note(history.Application, 0, "call "+st.app.Called(request, settles))
}

func (st *stage) prefixed(request protocol.Request) protocol.Request {
	for _, name := range []*string{&request.On, &request.As} {
		if *name != "" {
			*name = st.prefix + *name
		}
	}
	return request
}

// address turns the arguments of connection.open into those that a driver gets.
func (st *stage) address(request *protocol.Request) bool {
	f, err := st.frontOf(request.As)
	if err != nil {
		st.unable = err
		return false
	}
	vhost, _ := wire.Lookup[string](request.Args, "vhost")
	address := fmt.Sprintf("amqp://guest:guest@%s/%s", f.listener.Addr(), url.PathEscape(vhost))
	if heartbeat := protocol.Int(request.Args, "heartbeat"); heartbeat > 0 && st.stretch > 1 {
		request.Args = request.Args.With("heartbeat", int(stretched(heartbeat, st.stretch)))
	}
	request.Args = request.Args.Without("vhost").With("url", address).With("style", st.style.Name)
	return true
}

func (st *stage) applies(step *scenario.Call, on *appcheck.Handle) bool {
	forConnection := step.Name == "channel.open" || step.Name == "connection.close" || step.Name == "connection.update-secret"
	if !on.Made || on.IsConnection() != forConnection || !st.app.MayCall(step.Name, on) {
		return false
	}
	tag, _ := wire.Lookup[string](step.Args, "consumer-tag")
	switch {
	case appcheck.Settles(step.Name):
		return len(on.Unsettled()) > 0
	case step.Name == "confirm.wait":
		return on.Confirms()
	case step.Name == "basic.cancel":
		return slices.Contains(on.Consumers(), tag)
	case step.Name == "basic.consume":
		return !st.app.TagInUse(on, tag)
	}
	return true
}

// act has the server do what the step says, as far as that is possible now.
func (st *stage) act(step *scenario.Server) {
	defer st.pump()
	st.pump()
	if step.Do == scenario.ServerPublish {
		st.unable = st.server.publish(st.now(), step.Queue, &wire.Content{Properties: step.Properties, Body: fill(step.Body, step.BodySize)})
		return
	}
	f, err := st.frontOf(step.On)
	if err != nil {
		st.unable = err
		return
	}
	h, s := st.app.Handle(step.On), f.live()
	f.dials = 0
	switch step.Do {
	case scenario.ServerHold:
		f.holding = true
	case scenario.ServerCut, scenario.ServerReset, scenario.ServerForget, string(fault.CloseSocket):
		countdown := *step
		f.cut = &countdown
	case scenario.ServerRefuse:
		f.refusals = append(f.refusals, step)
	case scenario.ServerUnblock:
		f.unblock()
	case scenario.ServerRelease:
		if f.holding = f.holding && h != nil && !h.IsConnection(); f.holding && s != nil {
			s.overtake(h.Number(), step.Frames)
		}
	default:
		if s != nil && !s.closing[0] && !s.muted && h.Made {
			s.act(h, step)
		}
	}
}

// act is for the steps that need a handle which the application has, on an open connection.
func (s *socket) act(h *appcheck.Handle, step *scenario.Server) {
	switch step.Do {
	case scenario.ServerBlock, scenario.ServerClog:
		if !s.front.blocked {
			s.front.blocked, s.clogged = true, step.Do == scenario.ServerClog
			s.record.Announcing(protocol.Blocked)
			s.inject(0, &wire.ConnectionBlocked{Reason: step.Text})
		}
	case scenario.ServerAck, scenario.ServerNack:
		s.confirm(h, step)
	case scenario.ServerHeartbeat:
		s.heartbeat()
	case scenario.ServerCorrupt:
		s.corrupt(h.Connection, step.Raw)
	case scenario.ServerMute:
		s.mute(h.Connection)
	default:
		s.disturb(h, step)
	}
}

func (f *front) unblock() {
	if s := f.live(); f.blocked && s != nil {
		if s.readOn(); !s.closing[0] {
			s.inject(0, &wire.ConnectionUnblocked{})
		}
	}
	f.blocked = false
}

// overtake sends a channel's held frames ahead of other channels'. It passes nothing on channel 0.
func (s *socket) overtake(channel uint16, most int) {
	var ahead, behind []wire.Frame
	fenced := channel == 0
	for _, frame := range s.held {
		fenced = fenced || frame.Channel == 0
		if frame.Channel == channel && !fenced && (most == 0 || len(ahead) < most) {
			ahead = append(ahead, frame)
		} else {
			behind = append(behind, frame)
		}
	}
	if s.held = behind; !s.muted {
		s.transmit(ahead)
	}
}

type confirmKey struct {
	handle *appcheck.Handle
	tag    uint64
}

// confirm reports whether there was a publish to confirm.
func (s *socket) confirm(h *appcheck.Handle, step *scenario.Server) bool {
	tags := slices.DeleteFunc(h.Unconfirmed(), func(tag uint64) bool { return s.confirmed[confirmKey{h, tag}] })
	if len(tags) == 0 || !s.stage.scenario.Gate.ManualConfirms || s.closing[0] || s.closing[h.Number()] || s.front.blocked {
		return false
	}
	pick := step.Pick % len(tags)
	for i, tag := range tags {
		if i == pick || step.Multiple && i < pick {
			s.confirmed[confirmKey{h, tag}] = true
		}
	}
	if pick > 0 && !step.Multiple {
		s.stage.mark("confirm out of order")
	}
	if step.Do == scenario.ServerNack {
		s.inject(h.Number(), &wire.BasicNack{DeliveryTag: tags[pick], Multiple: step.Multiple})
	} else {
		s.inject(h.Number(), &wire.BasicAck{DeliveryTag: tags[pick], Multiple: step.Multiple})
	}
	return true
}

// confirmTheRest reports whether any publish was still unconfirmed.
func (st *stage) confirmTheRest() (confirmed bool) {
	for _, step := range st.scenario.ClientSteps {
		if step.Call == nil || step.Call.Name != "channel.open" || st.app.Handle(step.Call.As) == nil {
			continue
		}
		h := st.app.Handle(step.Call.As)
		f, _ := st.frontOf(h.Name) // its connection has one
		for f.live() != nil && f.socket.confirm(h, &scenario.Server{Do: scenario.ServerAck}) {
			confirmed = true
		}
	}
	return confirmed
}

// forget ends every socket, and replaces the broker with an empty one.
func (st *stage) forget() {
	for _, s := range st.sockets {
		if !s.ended {
			s.sever(false)
		}
	}
	st.server.forget()
}
