package broker

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
)

type accounts struct {
	users  map[string]topology.User
	grants map[grantKey]*grant
	// firstReplaced means that definitions have replaced the user that the broker began with.
	firstReplaced bool
}

type grantKey struct{ user, vhost string }

type permission int

const (
	configure permission = iota
	write
	read
)

var permissionNames = [...]string{configure: "configure", write: "write", read: "read"}

// grant is a user's permission in a vhost.
type grant struct {
	topology.Permission
	// patterns pick the names for each permission. A nil one picks them all.
	patterns [len(permissionNames)]*topology.Pattern
	// revoked picks none, for the connections that were let in before.
	revoked bool
}

func (b *Broker) addFirstUser() {
	logins := b.config.Logins
	user := topology.User{Name: logins.User, Tags: logins.Tags}
	user.SetPassword(logins.Password)
	b.accounts = accounts{users: map[string]topology.User{user.Name: user}, grants: map[grantKey]*grant{}}
	b.addVhost(logins.Vhost).described.Description = "Default virtual host"
	// A pattern that does not compile leaves the user without a permission.
	_ = b.SetPermission(logins.Permission)
}

// admitFirstUser opens the vhosts that definitions have added to the first user, so that tests need no real password.
func (b *Broker) admitFirstUser(vhostsBefore int) {
	if len(b.vhosts) == vhostsBefore || b.accounts.firstReplaced {
		return
	}
	for name := range b.vhosts {
		if user := b.config.Logins.User; b.accounts.grants[grantKey{user, name}] == nil {
			b.accounts.grants[grantKey{user, name}] = &grant{Permission: topology.FullPermission(user, name)}
		}
	}
}

func (b *Broker) loadAccess(access topology.Access) error {
	for _, v := range access.Vhosts {
		b.SetVhost(v)
	}
	for _, user := range access.Users {
		if user.Name == b.config.Logins.User {
			b.accounts.firstReplaced = true
			b.accounts.revoke(func(key grantKey) bool { return key.user == user.Name })
		}
		b.SetUser(user)
	}
	for _, p := range access.Permissions {
		if _, exists := b.User(p.User); exists {
			p.Vhost = b.addVhost(vhostName(p.Vhost)).name
			if err := b.SetPermission(p); err != nil {
				return err
			}
		}
	}
	return nil
}

func newGrant(p topology.Permission) (*grant, error) {
	granted := &grant{Permission: p}
	for i, source := range [...]string{configure: p.Configure, write: p.Write, read: p.Read} {
		var err error
		if source != ".*" {
			granted.patterns[i], err = topology.CompilePattern(cmp.Or(source, "^$"))
		}
		if err != nil {
			return nil, fmt.Errorf("%s permission of user %q: %w", permissionNames[i], p.User, err)
		}
	}
	return granted, nil
}

func (a *accounts) revoke(picks func(grantKey) bool) {
	for key, granted := range a.grants {
		if picks(key) {
			granted.revoked = true
			delete(a.grants, key)
		}
	}
}

// Admits checks a user's password, and then whether the user may log in from where the client is.
func (b *Broker) Admits(name, password string, loopback bool) (known, welcome bool) {
	user := b.accounts.users[name]
	known = user.CheckPassword(password)
	return known, known && (loopback || !slices.Contains(b.config.Logins.LoopbackUsers, name))
}

func (a *accounts) impersonates(name string) bool {
	user := a.users[name]
	return user.HasTag("impersonator")
}

// check refuses what the user may not do. A nil connection may do anything.
func (c *Conn) check(p permission, what argument.Resource) *refusal {
	if c == nil {
		return nil
	}
	if c.grant.revoked {
		c.grant = cmp.Or(c.broker.accounts.grants[grantKey{c.user, c.vhost.name}], c.grant)
	}
	if what.Kind == "exchange" && what.Name == "" {
		what.Name = "amq.default"
	}
	if pattern := c.grant.patterns[p]; !c.grant.revoked && (pattern == nil || pattern.MatchString(what.Name)) {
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
