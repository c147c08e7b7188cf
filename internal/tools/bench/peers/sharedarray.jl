# Fills a fresh 100x100x100 SharedArray on 4 workers, 300 times. Prints the
# nanoseconds for one round, and the peak bytes of shared memory.
using Distributed
addprocs(4)
@everywhere using SharedArrays

function shared_bytes()
    line = only(filter(startswith("Shmem:"), readlines("/proc/meminfo")))
    return 1024 * parse(Int, split(line)[2])
end

function fill_one(value)
    x = SharedArray{Float64}((100, 100, 100))
    @sync @distributed for k in 1:100
        x[:, :, k] .= value
    end
    return nothing
end

function measure(rounds)
    base = shared_bytes()
    foreach(fill_one, 1.0:3.0) # compile
    peak, seconds = 0, 0.0
    for round in 1:rounds
        seconds += @elapsed fill_one(Float64(round))
        peak = max(peak, shared_bytes() - base)
    end
    println(1e9 * seconds / rounds, " ", peak)
end

measure(300)
