version: 1
about: Another connection may unbind from an exclusive queue what was never bound, and nothing that was.
steps:
  - declare-exchange: {exchange: news}
  - declare-queue: {queue: mine, exclusive: true, transient: true}
  - bind: {exchange: news, queue: mine, key: bound}
  - {unbind: {exchange: news, queue: mine, key: other}, by: stranger}
  - {expect: {method: {queue.unbind-ok: {}}}, by: stranger}
  - {unbind: {exchange: news, queue: mine, key: bound}, by: stranger}
  - {expect: {method: {channel.close: {reply-code: 405}}}, by: stranger}
