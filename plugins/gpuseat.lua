-- This plugin for Flux's job shell adds the option `flux run -o gpuseat[=FLAGS|off]`. It needs
-- flux_wrap.so and flux-task in the same folder. docs/flux.md describes how to load and configure it.
--
-- The plugin describes the job's part of the node in GPUSEAT_FLUX_JOB, so that gpuseat need not ask
-- Flux. If the tasks are to be seated, it has each of them start through the program flux-task.

local folder = debug.getinfo(1, "S").source:match("^@(.*/)") or "./"
local default_seconds = 30

-- `flux batch` and `flux alloc` pass their option on to the jobs inside them in this variable.
local inherited_option = "GPUSEAT_FLUX_OPTION"

-- Returns true or false for a word that gpuseat's settings take as on or off, and otherwise nil.
local function parse_switch(value)
    local words = { on = true, yes = true, ["true"] = true, ["1"] = true,
                    off = false, no = false, ["false"] = false, ["0"] = false }
    return words[tostring(value):lower()]
end

-- Returns the administrator's settings, which an earlier initrc file puts in the table `gpuseat`.
local function site_settings()
    return type(gpuseat) == "table" and gpuseat or {}
end

local function is_valid(name)
    local value = site_settings()[name]
    return (name == "default" and parse_switch(value) ~= nil)
        or (name == "timeout" and type(value) == "number" and value >= 1)
        or (name == "program" and type(value) == "string")
end

local function report_bad_settings()
    for name, value in pairs(site_settings()) do
        if not is_valid(name) then
            shell.log_error("gpuseat ignores its setting " .. tostring(name) .. " = " .. tostring(value)
                .. '. It accepts default = "on", program = "PATH" and timeout = SECONDS.')
        end
    end
end

local function base_name(path)
    return path:match("[^/]*$")
end

local function runs_gpuseat(command)
    for at, word in ipairs(command) do
        if base_name(word) == "gpuseat" and (at == 1 or command[at + 1] == "run") then return true end
    end
    return false
end

-- Returns whether the command is a Flux broker or an MPI daemon, which will start the real ranks.
local function starts_the_ranks(command)
    local name = base_name(command[1])
    if name == "flux" then return command[2] == "broker" or command[2] == "start" end
    local daemons = " flux-broker orted prted hydra_pmi_proxy hydra_bstrap_proxy pmi_proxy mpispawn "
    return daemons:find(" " .. name .. " ", 1, true) ~= nil
end

local function count_ids(list)
    local count = 0
    for range in list:gmatch("[^,]+") do
        count = count + tonumber(range:match("%d+$")) - tonumber(range:match("^%d+")) + 1
    end
    return count
end

local function affinity_option(name)
    local value = shell.options[name]
    return type(value) == "string" and (value:gsub(" ", "")) or ""
end

-- Returns the value of GPUSEAT_FLUX_JOB, in the format of src/launcher/flux.hpp.
local function describe_job(jobspec)
    local top = jobspec.resources[1]
    local cores_per_task = 1
    for _, part in ipairs((top.type == "node" and top.with[1] or top).with) do
        if part.type == "core" and type(part.count) == "number" then cores_per_task = part.count end
    end
    local node = shell.get_rankinfo(shell.info.rank)
    return table.concat({
        "id=" .. shell.getenv("FLUX_JOB_ID"),
        ("tasks=%d"):format(node.ntasks),
        ("cores=%d"):format(count_ids(node.resources.cores)),
        "gpus=" .. (node.resources.gpus or ""),
        ("cores-per-task=%d"):format(cores_per_task),
        "exclusive=" .. (top.type == "node" and top.exclusive and "1" or "0"),
        "cpu-affinity=" .. affinity_option("cpu-affinity"),
        "gpu-affinity=" .. affinity_option("gpu-affinity"),
    }, " ")
end

-- Returns the flags with which to seat the job's tasks, or nil if they are not to be seated.
local function wanted_flags(option, command)
    if starts_the_ranks(command) or parse_switch(option) == false then return nil end
    if option ~= nil and parse_switch(option) == nil and option ~= "" then return tostring(option) end
    -- A command that runs gpuseat itself is left to that, so that its own flags take effect.
    if runs_gpuseat(command) then return nil end
    if option ~= nil then return "" end
    local has_gpus = (shell.get_rankinfo(shell.info.rank).resources.gpus or "") ~= ""
    local by_default = parse_switch(site_settings().default)
        and parse_switch(shell.getenv("GPUSEAT_PLUGIN")) ~= false
        and has_gpus and shell.options.pty == nil
    return by_default and "" or nil
end

local function check_installed(path)
    local file, fault = io.open(path)
    if not file then error(fault .. ".", 0) end
    file:close()
end

local function prepare_job()
    local info, site = shell.info, site_settings()
    if info.rank == 0 then report_bad_settings() end
    shell.setenv("GPUSEAT_FLUX_JOB", describe_job(info.jobspec))
    local command = info.jobspec.tasks[1].command
    local option = shell.options.gpuseat
    if option == nil then option = shell.getenv(inherited_option) end
    if type(option) == "table" then
        error("Give the flags as one text, such as -o gpuseat='--mps --omp'.", 0)
    end
    if starts_the_ranks(command) and option ~= nil then
        shell.setenv(inherited_option, tostring(option))
    end
    local flags = wanted_flags(option, command)
    if flags == nil then return end
    check_installed(folder .. "flux-task")
    check_installed(folder .. "flux_wrap.so")
    plugin.load {
        file = folder .. "flux_wrap.so",
        conf = {
            starter = folder .. "flux-task",
            program = "program=" .. (is_valid("program") and site.program or ""),
            flags = "flags=" .. flags,
            timeout = "timeout=" .. math.floor(is_valid("timeout") and site.timeout or default_seconds),
            opt_out = "opt_out=" .. (option == nil and "flux run -o gpuseat=off" or ""),
        },
    }
end

-- A handler must neither raise an error nor return a value, or Flux would end the job.
local function on_shell_init()
    local done, cause = pcall(prepare_job)
    if not done then
        shell.log_error("gpuseat: Placement failed, so the tasks start as Flux left them. "
            .. tostring(cause))
    end
end

plugin.register { name = "gpuseat", handlers = { { topic = "shell.init", fn = on_shell_init } } }
