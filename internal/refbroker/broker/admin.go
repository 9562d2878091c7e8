package broker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// This file is what an administrator does to vhosts, users and permissions while the broker runs.

// Profile returns the rules that the broker follows.
func (b *Broker) Profile() profile.Profile { return *b.profile }

// ClusterName is what the broker calls itself to clients.
func (b *Broker) ClusterName() string { return cmp.Or(b.profile.ClusterName, "conform") }

// SetClusterName changes that name for the clients to come.
func (b *Broker) SetClusterName(name string) { b.profile.ClusterName = name }

// Vhosts lists the vhosts by name.
func (b *Broker) Vhosts() (vhosts []topology.Vhost) {
	for _, v := range inKeyOrder(b.vhosts) {
		vhosts = append(vhosts, v.described)
	}
	return vhosts
}

// Vhost describes one vhost.
func (b *Broker) Vhost(name string) (_ topology.Vhost, exists bool) {
	if v := b.vhosts[name]; v != nil {
		return v.described, true
	}
	return topology.Vhost{}, false
}

// SetVhost adds a vhost, or describes an existing one anew.
func (b *Broker) SetVhost(v topology.Vhost) {
	v.Name = vhostName(v.Name)
	b.addVhost(v.Name).described = v
}

// DeleteVhost deletes all that is in a vhost, and then closes its connections.
func (b *Broker) DeleteVhost(name string) {
	v := b.vhosts[name]
	if v == nil {
		return
	}
	b.beginRound()
	b.accounts.revoke(func(key grantKey) bool { return key.vhost == name })
	for _, q := range inKeyOrder(v.queues) {
		q.delete(history.ReasonVhostDeleted)
	}
	for _, x := range inKeyOrder(v.exchanges) {
		x.delete()
	}
	delete(b.vhosts, name)
	b.finish()
	b.evict(fmt.Sprintf("vhost '%s' is deleted", name), func(c *Conn) bool { return c.vhost == v })
}

// Users lists the users by name.
func (b *Broker) Users() []topology.User { return inKeyOrder(b.accounts.users) }

// User describes one user.
func (b *Broker) User(name string) (user topology.User, exists bool) {
	user, exists = b.accounts.users[name]
	return user, exists
}

// SetUser adds a user, or replaces the password and tags of one, whose connections stay open.
func (b *Broker) SetUser(user topology.User) { b.accounts.users[user.Name] = user }

// DeleteUser also takes the user's permissions, and closes the user's connections.
func (b *Broker) DeleteUser(name string) {
	delete(b.accounts.users, name)
	b.accounts.revoke(func(key grantKey) bool { return key.user == name })
	b.evict(fmt.Sprintf("user '%s' is deleted", name), func(c *Conn) bool { return c.user == name })
}

func (b *Broker) evict(reason string, picks func(*Conn) bool) {
	for _, c := range b.conns.Snapshot() {
		if c.state == running && picks(c) {
			c.ForceClose(reason)
		}
	}
}

// ForceClose closes the connection with code 320.
func (c *Conn) ForceClose(reason string) {
	c.Close(wire.ConnectionForced, refuse(wire.ConnectionForced, "%s", reason).replyText())
}

// Permissions lists the permissions by vhost and user.
func (b *Broker) Permissions() (permissions []topology.Permission) {
	byName := func(a, b *grant) int { return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.User, b.User)) }
	for _, granted := range slices.SortedFunc(maps.Values(b.accounts.grants), byName) {
		permissions = append(permissions, granted.Permission)
	}
	return permissions
}

// Permission returns that of a user in a vhost.
func (b *Broker) Permission(user, vhost string) (_ topology.Permission, exists bool) {
	if granted := b.accounts.grants[grantKey{user, vhost}]; granted != nil {
		return granted.Permission, true
	}
	return topology.Permission{}, false
}

// SetPermission takes effect at the next request of each open connection. The user and the vhost must exist.
func (b *Broker) SetPermission(p topology.Permission) error {
	granted, err := newGrant(p)
	if err == nil {
		b.ClearPermission(p.User, p.Vhost)
		b.accounts.grants[grantKey{p.User, p.Vhost}] = granted
	}
	return err
}

// ClearPermission leaves the user's connections open and their consumers running, but refuses their requests.
func (b *Broker) ClearPermission(user, vhost string) {
	if granted := b.accounts.grants[grantKey{user, vhost}]; granted != nil {
		granted.revoked = true
		delete(b.accounts.grants, grantKey{user, vhost})
	}
}

// ExchangeTypes lists the types that a declare may name.
func (b *Broker) ExchangeTypes() []string {
	types := slices.Concat(topology.ExchangeTypes, topology.PluginTypes)
	slices.Sort(types)
	return slices.DeleteFunc(types, func(name string) bool { return b.checkExchangeType(name) != nil })
}
