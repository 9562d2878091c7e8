// Package planted shows that conform's checks can fail. All of it is test code.
//
// A planted bug sits between the network and a sound broker, and rewrites commands so that the pair behaves
// as a broker with that bug would. The broker is the simulated reference, or the one at CONFORM_URL.
// A bug is conditional if it shows only in some states, such as a second redelivery or a channel above 1.
package planted
