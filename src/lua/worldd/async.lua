---Straight-line code that waits: `local async = require "worldd.async"`, at the top level.
---Each coroutine is the one step of a task, so it has the waits of tasks. It ends with the worker.
local core = require "worldd.core"
local native = require "worldd.native"
local wd = require "worldd"

local C, w, fail = core.C, core.w, core.fail

local async = {}

local STEP = "worldd_Coroutine.resume"

---@class async.Wait
---@field package seconds? number
---@field package begin? fun(): integer Starts the wait, and returns its number.
---@field package value? fun(event: wd.Event): any

---@class async.Job: async.Wait
---@field package task? wd.Entity
---@field package thread? thread
---@field package arguments? table
---@field package owner? wd.Entity
---@field package results? table Once it has ended.

local Job = {}
local CANCELLED = { n = 2, nil, "cancelled" }

---@type table<wd.Entity, async.Job>
local jobs = {}
local job_count, sweep_at = 0, 1024
---@type async.Job[]
local early = {}
---@type thread?
local running

local function pack(...)
    return { n = select("#", ...), ... }
end

---@param job async.Job
local function finish(job, results)
    if job.task and jobs[job.task] then
        jobs[job.task], job_count = nil, job_count - 1
    end
    job.results, job.thread = job.results or results, nil
end

---The end of its owner ends a task with no word to this side.
---@param job async.Job
local function has_ended(job)
    if not job.results and job.task and not wd.alive(job.task) then
        finish(job, CANCELLED)
    end
    return job.results ~= nil
end

---@param job async.Job
local function start(job)
    if job_count >= sweep_at then
        for _, each in pairs(jobs) do
            has_ended(each)
        end
        sweep_at = 2 * job_count + 1024
    end
    job.task = wd.start(STEP, job.owner)
    if job.task then
        jobs[job.task], job_count = job, job_count + 1
    else
        finish(job, CANCELLED)
    end
end

native.use_hook "up"

function core.up()
    for _, job in ipairs(early) do
        if not job.results then
            start(job)
        end
    end
    early = {}
end

local WAITING = {}

wd.step(STEP, function(task)
    local job = jobs[task.id]
    local thread, arguments = job.thread --[[@as thread]], job.arguments or { n = 0 }
    running, core.in_job, job.arguments = thread, true, nil
    local results = pack(coroutine.resume(thread, unpack(arguments, 1, arguments.n)))
    running, core.in_job = nil, false
    if not results[1] then
        native.fail_in(thread, results[2])
    elseif coroutine.status(thread) ~= "dead" then
        return "resume", results[2] == WAITING and results[3]
    end
    finish(job, pack(unpack(results, 2, results.n)))
end)

---The same as async.spawn, and despawning the owner cancels it.
---@param owner? wd.Entity
---@param body function
---@return async.Job
function async.spawn_on(owner, body, ...)
    local job = setmetatable({ thread = coroutine.create(body), arguments = pack(...), owner = owner }, Job)
    if core.provisioned then
        start(job)
    else
        early[#early + 1] = job
    end
    return job
end

---Runs body(...) as soon as tasks next do. From the top level, that is once the service is up.
---@param body function
---@return async.Job
function async.spawn(body, ...)
    return (async.spawn_on(nil, body, ...))
end

---Those who wait for it get nil and "cancelled". A job that cancels itself stops at its next wait.
---@param job async.Job
---@return boolean was_running
function async.cancel(job)
    if has_ended(job) then
        return false
    elseif job.task then
        wd.cancel(job.task)
    end
    finish(job, CANCELLED)
    return true
end

---Its value is true.
---@param seconds number Of world time.
---@return async.Wait
function async.time(seconds)
    return { seconds = core.check_number(seconds) }
end

---The next event of a type that is aimed at `target`, or the next broadcast.
---@param type string
---@param target? wd.Entity
---@return async.Wait
function async.event(type, target)
    return { begin = function()
        return C.wd_await_event(w, core.check_name(type), core.check_id(target or 0)) + 1
    end }
end

---@param type string
---@param e wd.Entity
---@param name? string
---@return async.Wait
function async.signal(type, e, name)
    return { begin = function()
        return C.wd_await_signal(w, core.check_name(type), core.check_id(e), name or "") + 1
    end }
end

---Reads from the last save, once it is waited for. Its value is a wd.Result.
---@param sql string
---@return async.Wait
function async.query(sql, ...)
    local arguments = pack(...)
    return { value = wd.outcome, begin = function()
        return C.wd_await_sql(w, wd.query(nil, nil, sql, unpack(arguments, 1, arguments.n))) + 1
    end }
end

---Runs all or none of the statements that `queue` gives to wd.queue, or one statement.
---@param queue string|fun()
---@return async.Wait
function async.batch(queue, ...)
    local arguments = pack(...)
    return { value = wd.outcome, begin = function()
        local id = wd.batch()
        if type(queue) == "function" then
            queue()
        else
            wd.queue(queue, unpack(arguments, 1, arguments.n))
        end
        return C.wd_await_sql(w, id) + 1
    end }
end

local function is_job(wait)
    return getmetatable(wait) == Job
end

local function check(waits)
    if not running or coroutine.running() ~= running then
        fail("only code that async.spawn started can wait")
    end
    for i = 1, waits.n do
        if type(waits[i]) ~= "table" or not (is_job(waits[i]) or waits[i].begin or waits[i].seconds) then
            fail(("argument %d is neither a job nor a wait such as async.time(1)"):format(i))
        end
    end
end

---@param wait async.Wait
local function value_of(wait, number)
    local event = wd.awaited(number)
    if event and wait.value then
        return (wait.value(event))
    end
    return event
end

---@param job async.Job
local function results_of(job)
    while not has_ended(job) do
        C.wd_await_task(w, job.task)
        coroutine.yield(WAITING, false)
    end
    return unpack(job.results, 1, job.results.n)
end

---Waits for all at once, and returns the value of each. That of a job is its first result.
---@param ... async.Wait
---@return any ...
function async.join(...)
    local waits, numbers, results, seconds = pack(...), {}, {}, nil
    check(waits)
    for i, wait in ipairs(waits) do
        numbers[i] = wait.begin and wait.begin()
        seconds = wait.seconds and math.max(wait.seconds, seconds or wait.seconds) or seconds
    end
    if seconds then
        C.wd_sleep(w, seconds)
    end
    if seconds or next(numbers) then
        coroutine.yield(WAITING, true)
    end
    for i, wait in ipairs(waits) do
        results[i] = wait.seconds and true or numbers[i] and value_of(wait, numbers[i])
    end
    for i, wait in ipairs(waits) do
        if is_job(wait) then
            results[i] = results_of(wait)
        end
    end
    return unpack(results, 1, waits.n)
end

---Waits for the first, and returns its place among them and its value. Jobs that lose go on.
---@param ... async.Wait
---@return integer, any
function async.race(...)
    local waits, numbers, soonest = pack(...), {}, nil
    check(waits)
    assert(waits.n > 0, "async.race needs something to wait for")
    for i, wait in ipairs(waits) do
        if is_job(wait) and has_ended(wait) then
            return i, (results_of(wait))
        end
    end
    for i, wait in ipairs(waits) do
        numbers[i] = wait.begin and wait.begin() or is_job(wait) and C.wd_await_task(w, wait.task) + 1
        soonest = wait.seconds and (not soonest or wait.seconds < waits[soonest].seconds) and i or soonest
    end
    if soonest then
        C.wd_sleep(w, waits[soonest].seconds)
    end
    coroutine.yield(WAITING, false)
    for i, wait in ipairs(waits) do
        if is_job(wait) and has_ended(wait) then
            return i, (results_of(wait))
        elseif numbers[i] and wd.awaited(numbers[i]) then
            return i, value_of(wait, numbers[i])
        end
    end
    return soonest --[[@as integer]], true
end

---Waits for one, and returns its value, or all that a job returned.
---@param wait async.Wait
---@return any ...
function async.await(wait)
    if not is_job(wait) then
        return (async.join(wait))
    end
    check(pack(wait))
    return results_of(wait --[[@as async.Job]])
end

---@param seconds number Of world time. With 0, it goes on in the next tick.
function async.sleep(seconds)
    async.join(async.time(seconds))
end

return async
