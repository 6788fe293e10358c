// Parses a Nextflow config as Groovy, and evaluates its closures as Nextflow would, against stand-ins.
// Arguments: the config, and a JSON list of questions {process, sizes, exits}.
// Prints a JSON list with each question's last attempt: {memory, time, errorStrategy}.
import groovy.json.JsonOutput
import groovy.json.JsonSlurper

class Scope {
    Map values = [:]
    Map selectors = [:]

    void propertyMissing(String name, value) { values[name] = value }

    def methodMissing(String pattern, args) { selectors[pattern] = fill(args[0]) }

    static Scope fill(Closure block) {
        def scope = new Scope()
        block.rehydrate(scope, scope, scope).call()
        scope
    }
}

def defaults
new GroovyShell(new Binding(process: { block -> defaults = Scope.fill(block) })).evaluate(new File(args[0]).getText('UTF-8'))

def answers = new JsonSlurper().parse(new File(args[1]), 'UTF-8').collect { question ->
    def matching = defaults.selectors.findAll { pattern, scope -> question.process ==~ /^$pattern$/ }
    assert matching.size() == 1
    def directives = defaults.values + matching.values()[0].values
    def files = question.sizes.collect { size ->
        def file = File.createTempFile('input', null)
        file.deleteOnExit()
        new RandomAccessFile(file, 'rw').setLength(size)
        file.toPath()
    }
    def task = [attempt: 1]
    def context = [task: task, reads: files.size() == 1 ? files[0] : files]
    def now = { name -> directives[name].rehydrate(context, context, context).call() }
    question.exits.each { status ->
        def (memory, time) = ['memory', 'time'].collect { now(it).split()[0] as long }
        task << [attempt: task.attempt + 1, exitStatus: status, previousTrace: [memory: memory << 20, time: time * 60000]]
    }
    ['memory', 'time', 'errorStrategy'].collectEntries { [it, now(it)] }
}
println JsonOutput.toJson(answers)
