package execute

import (
	"fmt"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/target/fault"
)

func (m *Machine) mark(kind history.Kind) { m.history.Add(history.Event{At: m.Now(), Kind: kind}) }

// reboot crashes or restarts the broker, and waits until every actor has noticed.
func (m *Machine) reboot(kind history.Kind, reboot func() error) {
	const noticing = time.Second
	m.mark(kind)
	if err := reboot(); err != nil {
		m.abandon(fmt.Errorf("bringing the broker back: %w", err))
		return
	}
	m.mark(history.Started)
	m.alarmed = false
	deadline := m.Now() + noticing + m.slowness()
	for _, a := range slices.Clone(m.roster) {
		if conn := a.conn; conn != nil && a.state != opening && !m.until(deadline, func() bool { return conn.Err() != nil }) && a.conn == conn {
			m.drop(a)
		}
	}
}

func (m *Machine) alarm(raised bool) {
	if raised == m.alarmed {
		return
	}
	if m.alarmed = true; raised {
		m.mark(history.AlarmRaised)
	}
	if err := m.SetAlarm(raised); err != nil {
		m.abandon(fmt.Errorf("setting the alarm: %w", err))
	} else if !raised {
		m.alarmed = false
		m.mark(history.AlarmCleared)
	}
}

func (m *Machine) armFaults() {
	for _, spec := range m.scenario.Faults {
		spec.At, spec.Delay, spec.For = m.scaled(spec.At), m.scaled(spec.Delay), m.scaled(spec.For)
		if err := m.faults.Arm(spec); err != nil {
			m.abandon(err)
		}
	}
}

func (m *Machine) recordFault(e fault.Event) {
	if !m.closed {
		m.result.Faulted = true
		m.history.Add(e.History())
	}
}

// calm ends all faults and alarms.
func (m *Machine) calm() {
	if m.faults != nil {
		m.faults.Heal()
		m.sleep(0)
	}
	if !m.halted {
		m.alarm(false)
	}
}

func (m *Machine) obstructed() bool { return m.alarmed || m.faults != nil && m.faults.InForce() }
