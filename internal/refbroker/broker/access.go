package broker

import (
	"fmt"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
)

// guest is the built-in user, and its password.
const guest = "guest"

// accounts holds what definitions have added. Until they replace it, guest may do anything in any vhost.
type accounts struct {
	users  map[string]topology.User
	grants map[grantKey]*grant
}

type grantKey struct{ user, vhost string }

type permission int

const (
	configure permission = iota
	write
	read
)

var permissionNames = [...]string{configure: "configure", write: "write", read: "read"}

// grant picks the names for each permission. A nil pattern picks them all.
type grant [len(permissionNames)]*topology.Pattern

func (a *accounts) load(access topology.Access) error {
	if a.users == nil && len(access.Users)+len(access.Permissions) > 0 {
		a.users, a.grants = map[string]topology.User{}, map[grantKey]*grant{}
	}
	for _, user := range access.Users {
		a.users[user.Name] = user
	}
	for _, p := range access.Permissions {
		granted := new(grant)
		for i, source := range [...]string{configure: p.Configure, write: p.Write, read: p.Read} {
			var err error
			switch source {
			case ".*":
			case "":
				granted[i], err = topology.CompilePattern("^$")
			default:
				granted[i], err = topology.CompilePattern(source)
			}
			if err != nil {
				return fmt.Errorf("%s permission of user %q: %w", permissionNames[i], p.User, err)
			}
		}
		a.grants[grantKey{p.User, vhostName(p.Vhost)}] = granted
	}
	return nil
}

func (a *accounts) admit(name, password string, loopback bool) bool {
	user, loaded := a.users[name]
	switch {
	case name == guest && !loopback:
		return false
	case loaded:
		return user.CheckPassword(password)
	}
	return name == guest && password == guest
}

func (a *accounts) impersonates(name string) bool { return a.users[name].Impersonator }

// grantFor returns a nil grant for a user who may do anything.
func (a *accounts) grantFor(name, vhost string) (_ *grant, mayEnter bool) {
	granted := a.grants[grantKey{name, vhost}]
	_, loaded := a.users[name]
	return granted, granted != nil || !loaded
}

// check refuses what the user may not do. A nil connection may do anything.
func (c *Conn) check(p permission, what argument.Resource) *refusal {
	if c == nil || c.grant == nil || c.grant[p] == nil {
		return nil
	}
	if what.Kind == "exchange" && what.Name == "" {
		what.Name = "amq.default"
	}
	if c.grant[p].MatchString(what.Name) {
		return nil
	}
	return refuse(wire.AccessRefused, "%s access to %s refused for user '%s'", permissionNames[p], what, c.user)
}

func (c *Conn) checkPassive(what argument.Resource) *refusal {
	if !c.broker.profile.PassiveNeedsPermission || c.check(read, what) == nil || c.check(write, what) == nil {
		return nil
	}
	return c.check(configure, what)
}
