# The faults that postern has to survive. Each names its tests, as `file: title`, with files under test/.
# `untested` says what no test shows, and why. list.test.js fails when a test that is named here is gone.

Local servers:
  a process tree that will not end:
    - faults/host: a server and its child that ignore TERM and the end of input go at a disable, an edit and a quit
    - sandbox/local: stop ends a grandchild that %s
    - sandbox/local: no descendant survives a SIGKILL of the host%s
  servers that start late or never:
    - faults/host: the chat answers while one server is slow and one hangs, and the slow one joins
    - mcp/starting: a run waits for unseen servers up to the limit, names the late ones, and their tools join later
  a launcher that is not on PATH:
    - sandbox/local: "%s is found in %s when PATH lacks it, and can find its kin"
    - sandbox/local: "%j fails with the cause"
  a batch file as the launcher:
    - sandbox/windows: npx is found as npx.cmd, on a Path with spaces and quotes
    - sandbox/windows: a batch file in a path with spaces gets its arguments intact, by the documented rules
    - sandbox/windows: this system's kind of launcher, in a path with spaces, starts with its arguments intact
    - untested: Only on Windows does a real cmd.exe take part. Elsewhere its rules are modelled.
  noise on a server's pipes:
    - mcp/connection/local: stays connected through a banner, text in front of replies, odd keys and 1 MB of stderr
  death at start:
    - mcp/connection/local: that exits at start is reported at once, with its code and last words but no secret
    - faults/host: the user and the model both learn the exit code and last words of a server that dies at start
  an old server meets the new greeting:
    - mcp/connection/local: never shows server/discover to an old server that it knows nothing of
    - mcp/connection/local: uses initialize when a server remembered as stateless does "%s" on server/discover
  our own server loses its client:
    - e2e/serve: the entry that connect writes serves a hub that refuses itself, waits for the owner and ends with stdin
    - serve/approvals: a request is withdrawn when its client leaves

Tool lists:
  paging without end:
    - mcp/lists: "48 tools in pages of 30 all load once, though the last cursor repeats"
  one bad definition:
    - mcp/lists: of 19 tools with one malformed, 18 are kept and the bad one is named
  a server without tools:
    - mcp/tools/library: a server with only prompts connects, is never asked for tools, and gets the two prompt tools
  a list that changes:
    - mcp/lists: "with listChanged: %s, the next step sees a changed list, still filtered"
    - mcp/connection/recovery: finds a change that was never announced
    - e2e/tool-search: "600 tools cost under 2 KB, and each is found, described and called through the door as itself"
  a reload in mid-chat:
    - mcp/starting: a reload touches only the servers that differ, and a new filter needs no restart
    - mcp/starting: removing a server lets its call in flight finish, and stops one that still awaits a yes
    - e2e/terminal-chat: "/reload-mcp applies a change, and keeps the old config after a broken edit"
  odd filters:
    - mcp/lists: the filter %j offers %j, and the report gives a reason for the rest
    - mcp/lists: a pattern that matches nothing gets a warning with the nearest name
    - faults/host: mcp list counts the tools that a filter leaves

Schemas and arguments:
  a union at the root:
    - model/schemas: makes one object of a root %s
    - model/schemas: makes one object of a root allOf
    - model/schemas: takes any schema, however odd, at the first try
  untyped arrays:
    - model/schemas: adds items and properties at every depth
  references and cycles:
    - model/schemas: inlines a reference with its siblings, and a cycle to a bounded depth
  keywords that one provider refuses:
    - model/schemas: rewrites for Gemini alone what only Gemini refuses
  names that a provider refuses:
    - mcp/lists: names that clash, are too long or start with a digit all reach their own tool
    - mcp/tools/names: names are legal and unique across servers
    - mcp/tools/names: names depend neither on the order of servers nor on the order of tools
    - model/wires: offers odd names under aliases, and reports calls under the real ones
  too many tools:
    - toolbox/search: of %i tools with %s and %j, the model is shown %i
    - e2e/tool-search: "600 tools cost under 2 KB, and each is found, described and called through the door as itself"
    - e2e/tool-search: with search off, the tools past the cap of %s are named as left out
  arguments of the wrong type:
    - toolbox/arguments: "%j under %j becomes %j"

Results:
  no text in a result:
    - model/results: a result of only %s reaches the model, also as an error
  text beside structured data:
    - model/results: "structured content is passed once: %j"
  an image given twice:
    - model/wires: sends a mislabelled image once, as an image (isError %s)
    - model/wires: an image counts the same however long its base64 is, also where structured content repeats it
  an unusable image:
    - model/results: an image that is %s becomes a note
    - model/wires: sends a mislabelled image once, as an image (isError %s)
    - model/wires: goes on after results with a corrupt and an oversized image
  a huge result:
    - e2e/one-shot: a 5 MB result becomes its ends, and the model can read on
  a promised structure is missing:
    - mcp/lists: text from a tool with an outputSchema is passed on, with one warning

Timeouts and HTTP:
  a long call with progress:
    - mcp/connection/http: a 90 s call that reports progress outlives a timeout of 60 s
    - mcp/connection/http: progress does not carry a call past max_timeout
  minutes of silence:
    - mcp/connection/http: a call may be silent for six minutes of its ten, with no keepalive in its way
    - net/fetch: waits through silence that outlasts the pool's idle limit, for headers and in a body
    - untested: The minutes pass on a fake clock. The socket is silent for real only past its one timer, of 4 s.
  one call runs out of time:
    - mcp/connection/protocol: cancels only the call that timed out or was given up
  a slow answer to a server's question:
    - mcp/connection/protocol: waits while the caller thinks about a form, and fills in its defaults
    - mcp/requests/elicitation: "with patient: %s, an answer after %i ms is an %s"
    - e2e/terminal-chat: puts a server's question as a form
  a break in mid-call:
    - mcp/connection/http: that %s fails at once and is not asked for again
    - mcp/connection/local: that crashes fails that call without repeating it, and serves the next, though a child holds its pipes
  a forgotten session:
    - mcp/connection/http: is renewed once on %i, for all calls in flight
    - mcp/connection/http: is not renewed twice for one call
  a refused first request:
    - mcp/connection/http: falls back to SSE on 405, with the same headers, and remembers that
    - mcp/connection/http: reports %i as what it is
  no event stream:
    - mcp/connection/http: carries on where the optional GET gets %i
  proxies and private authorities:
    - net/tls: trusts the CA in %s, also as Windows saves it
    - net/tls: reaches a server through HTTPS_PROXY, with its certificates and nothing shown to the proxy
    - net/tls: logs in through HTTPS_PROXY under a private CA, while a server on loopback is called directly
    - net/fetch: carry plain HTTP with their login, while loopback goes direct
    - net/fetch: "%s with NO_PROXY=%s goes through the proxy: %s"
    - mcp/connection/local: gets the proxy, its exceptions and the private CA
  a proxy that hands out fake addresses:
    - policy/addresses: a fake-IP answer names a narrow opt-in, which opens nothing else
    - net/guard: the socket gets the one answer that was judged

OAuth:
  a race to refresh:
    - mcp/oauth/refresh: calls on three connections share one refresh when the token %s
    - slow/login: after a login by pasting, 4 processes with 25 calls each make one refresh and no failed call
  a failed or partial refresh:
    - mcp/oauth/refresh: "%s from the token endpoint loses nothing"
    - mcp/oauth/refresh: a reply whose refresh token is %j keeps the stored one
  an expired token after a restart:
    - mcp/oauth/refresh: after a restart it refreshes at the stored endpoint, on another origin, for the same resource
  scopes that grow:
    - mcp/oauth/login: offline_access from the config is added, and a 403 steps up once and keeps the rest
  redirect addresses:
    - mcp/oauth/login: a second login listens where the first registered
    - mcp/oauth/login: when that port is taken, a free one is registered
    - mcp/oauth/login: "a configured one is registered, advertised and listened at: %# %2$s"
  an authority that registers nobody:
    - mcp/oauth/login: without registration, the configured one is used, or the way to set one is explained
  a slow login without a browser:
    - mcp/oauth/login: headless, it is one flow and one address although the owner takes two minutes
  a login is due and nobody is there:
    - mcp/connection/recovery: waits for a login without using up tries or tripping the breaker, and notices one by itself
    - slow/login: with nobody present nothing opens or waits, and the status says what to run
    - faults/host: a job whose server needs a login fails at once, opens no browser and tells the owner what to run

Breaker and reconnects:
  a tool that keeps failing:
    - mcp/connection/recovery: stays closed through ten of a tool's own errors, and ten refusals
  a long outage:
    - mcp/connection/recovery: closes as soon as a server that was down is back
    - mcp/connection/recovery: tries three times at first, and finds a server that is back after half an hour
    - mcp/starting: a down server's tools stay offered, user and model are told, and a call revives it
  many short outages:
    - mcp/connection/recovery: comes back unasked from each of six drops
  a server without ping:
    - mcp/connection/recovery: lists tools instead, and restarts nothing, where ping is met with "%s"

Config and secrets:
  an edit to a hand-written file:
    - config/edit: comments, unknown keys and references stay, and no default or secret is written
  a broken file:
    - config/edit: is never overwritten when it has %s
    - faults/host: a config that cannot be read stops a run at its line, before the model is asked
  rival or killed writers:
    - config/edit: loses nothing to twenty processes that write at once
    - config/edit: stays whole, with every finished edit, when a writer is killed
  masks written back:
    - builtins/edit: survive when the file is written back as it was read
    - builtins/edit: the write is refused when %s
  code that only looks like a secret:
    - policy/redact: leaves %s

Approvals and scans:
  risky words as data:
    - policy/command/shell: "raise nothing: %j"
    - policy/command/shell: are judged once a shell is fed them
  a standing yes to a compound line:
    - policy/command/owner: a compound line with a quoted path is not asked about again, and one more risky part is
    - e2e/approvals: '"always" covers this command in this project, until it is revoked'
  a late yes:
    - e2e/approvals: a request that expires runs nothing, and a late answer is told that it expired
    - gateway/rights: silence is a no, a typed yes is no answer, and a request too long to read cannot be allowed
  small talk during a request:
    - e2e/terminal-chat: shows hidden characters in a prompt that does not expire, and takes no ordinary message for a yes
    - gateway/rights: silence is a no, a typed yes is no answer, and a request too long to read cannot be allowed
    - gateway/rights: a forwarded /approve is no answer, and whoever writes while a request waits is told of it once
  the owner's own ask list:
    - policy/command/owner: asks every time for %s, whatever is allowed
    - e2e/approvals: the owner's ask pattern prompts under --yolo, and offers nothing that lasts
  harmless invisible characters:
    - agent/rule-files: a BOM, a joined emoji and a Persian joiner load whole from %s
  a quoted injection:
    - agent/rule-files: a quoted injection blocks that file alone, and the owner sees the line and the way to trust it
    - e2e/scans: a blocked rule file reaches the model once its owner, and nobody else, has trusted it

History and context:
  a turn cut off amid its calls:
    - e2e/one-shot: Ctrl-C cancels the call on the server and keeps the conversation
    - e2e/one-shot: after a kill amid parallel calls, each has exactly one result, also where ids are reused
  signed reasoning:
    - model/wires: sends reasoning back unchanged after it was stored, and results in the order of their calls
    - e2e/providers: gets a real server's image, and its own reasoning again after a restart
  a summary that would split a pair:
    - e2e/compaction: a history that outgrows the model is summarised, and no call is parted from its result
  a history that cannot be made to fit:
    - e2e/compaction: where compaction %s the turn ends after a few tries, and the conversation is free again
    - faults/host: a chat whose history cannot be made to fit holds up no other, and takes its next message

Chat platforms:
  a reply past the length limit:
    - messaging/platforms/markup: cuts between emoji, and inside one only if it fills a message
    - messaging/platforms/markup: any text gives parts that fit, are well formed and lose no word
    - messaging/platforms/markup: any code arrives whole, each part in fences of its own
    - messaging/platforms/shared: splits a long reply so that the platform takes every part
  markup that a platform cannot take:
    - gateway/platforms: a long answer keeps its code, emoji and table, and refused markup is sent again as plain text
    - messaging/platforms/markup: shows %j readably
  a rate limit in mid-reply:
    - messaging/engine: "%s: a 429 of 200 s at part 2 of 4 pauses that chat, in every process, then resumes there"
  a lost edit or receipt:
    - gateway/turns: when the last edit %s, one complete answer is left
    - gateway/turns: a send whose answer is lost comes again, marked as a possible repeat
  an event that comes again:
    - gateway/platforms: answers in order, once each, under Hermes' session key, and not again after a restart
    - gateway/platforms: in a group it answers a mention from a listed sender, and no stranger or bot, and pings nobody
    - messaging/platforms/shared: keeps to a thread, and gives a message the same id however often it comes
    - messaging/platforms/particular: acknowledges a message only once it is stored
  a rival poller, or a new bot:
    - messaging/platforms/particular: names a rival poller, and is not connected again until a poll lasts
    - messaging/platforms/particular: starts afresh with another bot, whose ids are lower and overlap
    - gateway/turns: a second gateway stands by, and takes over the turn that the first leaves
    - gateway/turns: another bot's message ids and cursor are not taken for ours
  a dropped or forbidden socket:
    - messaging/platforms/shared: waits twice as long after each failed connection, and misses nothing
    - messaging/platforms/particular: stops at 4014 and names the intent
    - gateway/turns: a platform that is refused for good says why, and the others go on
  crowd pings and other bots:
    - messaging/platforms/shared: pings no crowd and loads no preview, whether formatted, plain, edited or with buttons
    - gateway/platforms: in a group it answers a mention from a listed sender, and no stranger or bot, and pings nobody
  a stranger in a group:
    - gateway/platforms: in a group it answers a mention from a listed sender, and no stranger or bot, and pings nobody
    - gateway/platforms: a risky command waits for a button, which only an owner can press, and only once

Jobs:
  daylight saving:
    - jobs/schedule: "%s runs once a day around %s in New York"
  a job in another time zone:
    - jobs/scheduler: a job in UTC+8 on a host in UTC runs neither early nor twice across restarts
  a job with remote or slow servers:
    - jobs/run: a job has its slow and its HTTP server from the first request, and nothing outside its filter
  a job that cannot work or deliver:
    - jobs/run: a server that is down fails a job that names it before the model is asked, and only warns another
    - jobs/run: "%s fails the run, and the owner is told"
    - jobs/run: a delivery that is %s fails the run, keeps the answer and is told
