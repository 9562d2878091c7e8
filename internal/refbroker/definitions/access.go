package definitions

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/topology"
)

const guest = "guest"

func (l *loader) addVhost(o *object) {
	name := o.name("name")
	if o.err == nil {
		o.title = fmt.Sprintf("vhost %q", name)
	}
	l.defineVhost(o, name)
}

func (l *loader) defineVhost(o *object, name string) {
	if name == "" {
		o.fail("the name is empty")
	}
	if !l.isNew(o, resource{kind: "vhost", name: name}) {
		return
	}
	// Limits are named where they appear again, among the parameters.
	o.ignore("description", "tags", "limits")
	if o.flag("tracing", false) {
		l.warn(o, "tracing is not modelled")
	}
	queueType := o.text("default_queue_type", "")
	if inMetadata, ok := o.mapping("metadata")["default_queue_type"].(string); ok {
		queueType = inMetadata
	}
	switch queueType = strings.ToLower(queueType); queueType {
	case "", "undefined":
		queueType = ""
	case "classic", "quorum":
	default:
		l.warn(o, "queues of type %.100q are not modelled, so the default type is classic", queueType)
		queueType = ""
	}
	l.queueTypes[name] = queueType
	l.Topology.Access.Vhosts = append(l.Topology.Access.Vhosts, topology.Vhost{Name: name, DefaultQueueType: queueType})
}

// vhostOf reads an object's vhost, and creates it if the file does not list it.
func (l *loader) vhostOf(o *object) string {
	name := o.short("vhost", o.text("vhost", l.homeVhost))
	if name == "" {
		o.fail(`"vhost" is empty`)
	} else if _, exists := l.queueTypes[name]; !exists {
		if l.defineVhost(&object{}, name); l.listsVhosts && name != "/" {
			l.refused = append(l.refused, resource{"vhost", name, name}.remark("the file uses it, and does not list it"))
		}
	}
	return name
}

func (l *loader) addUser(o *object) {
	user := topology.User{Name: o.name("name")}
	if o.err == nil {
		o.title = fmt.Sprintf("user %q", user.Name)
	}
	id := resource{kind: "user", name: user.Name}
	if !l.isNew(o, id) {
		return
	}
	user.Tags = o.words("tags")
	o.ignore("administrator")
	for _, limit := range slices.Sorted(maps.Keys(o.mapping("limits"))) {
		l.warn(o, "the limit %.100q is not enforced", limit)
	}
	l.readPassword(o, &user)
	l.loaded[id] = true
	l.Topology.Access.Users = append(l.Topology.Access.Users, user)
}

func (l *loader) readPassword(o *object, user *topology.User) {
	password, encoded := o.text("password", ""), o.text("password_hash", "")
	algorithm := strings.ToLower(o.text("hashing_algorithm", "rabbit_password_hashing_sha256"))
	hash, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(encoded), ""))
	if err != nil {
		l.refused = append(l.refused, o.id.remark(`its password_hash is not base64; a plain password goes under "password"`))
	}
	switch {
	case password != "" && encoded != "":
		o.fail(`give "password" or "password_hash", not both`)
	case password != "":
		user.SetPassword(password)
	case encoded == "":
		l.warn(o, "cannot log in: it has no password, and certificates and other backends are not modelled")
	case topology.HashAlgorithms[algorithm] == 0:
		l.warn(o, "cannot log in: the hashing algorithm %.100q is unknown", algorithm)
	default:
		user.Algorithm, user.PasswordHash = topology.HashAlgorithms[algorithm], hash
		if err != nil || !user.HasValidHash() {
			l.warn(o, "cannot log in: its password_hash is no salted %v hash in base64", user.Algorithm)
			user.PasswordHash = nil
		}
	}
}

func (l *loader) addPermission(o *object) {
	permission := topology.Permission{User: o.name("user"), Vhost: l.vhostOf(o)}
	if o.err == nil {
		o.title = fmt.Sprintf("permission of user %q in vhost %q", permission.User, permission.Vhost)
	}
	if o.id = (resource{"permission", permission.Vhost, permission.User}); !l.hasUser(o) || !l.isNew(o, o.id) {
		return
	}
	permission.Configure, permission.Write, permission.Read = l.grant(o, "configure"), l.grant(o, "write"), l.grant(o, "read")
	l.Topology.Access.Permissions = append(l.Topology.Access.Permissions, permission)
}

// hasUser leaves out a permission whose user is missing.
func (l *loader) hasUser(o *object) bool {
	has := o.id.name == guest || l.loaded[resource{kind: "user", name: o.id.name}]
	if !has {
		l.leaveOut(&l.refused, o, "the file defines no such user")
	}
	return has
}

// grant reads one pattern of a permission. One that cannot be honoured grants nothing.
func (l *loader) grant(o *object, key string) string {
	pattern := o.required(key)
	if err := checkPattern(pattern); err != nil {
		l.warn(o, "grants no %s access: %v", key, err)
		if topology.Malformed(pattern, err) {
			l.refused = append(l.refused, o.id.remark("%v", err))
		}
		return ""
	}
	return pattern
}

func (l *loader) addTopicPermission(o *object) {
	o.id = resource{"topic permission", l.vhostOf(o), o.name("user")}
	if o.title = fmt.Sprintf("topic permission of user %q on exchange %q in vhost %q", o.id.name, o.name("exchange"), o.id.vhost); l.hasUser(o) {
		l.leaveOut(&l.Omitted, o, "routing keys are not checked")
	}
}
