// Parses a Nextflow config as Groovy, and evaluates its closures as Nextflow would, against stand-ins.
// Arguments: the config, and a JSON list of questions {process, inputs, exits}. An input is a list of paths.
// Prints a JSON list with each question's attempts: {memory, time, next}, where next is what followed its exit.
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

java.nio.file.Path.metaClass.isDirectory = { -> java.nio.file.Files.isDirectory(delegate) }
java.nio.file.Path.metaClass.isFile = { -> java.nio.file.Files.isRegularFile(delegate) }

def defaults
new GroovyShell(new Binding(process: { block -> defaults = Scope.fill(block) })).evaluate(new File(args[0]).getText('UTF-8'))

def answers = new JsonSlurper().parse(new File(args[1]), 'UTF-8').collect { question ->
    def matching = defaults.selectors.findAll { pattern, scope -> question.process ==~ /^$pattern$/ }
    assert matching.size() == 1
    def directives = defaults.values + matching.values()[0].values
    def task = [attempt: 1]
    def context = [task: task, params: [tries: 5]] + question.inputs.collectEntries { name, paths ->
        def files = paths.collect { new File(it).toPath() }
        [name, files.size() == 1 ? files[0] : files]
    }
    def strict = new Expando(context)
    strict.metaClass.getProperty = { String name ->
        if (!context.containsKey(name)) throw new MissingPropertyException(name)
        context[name]
    }
    def now = { name ->
        def value = directives[name]
        value instanceof Closure ? value.rehydrate(strict, strict, strict).call() : value
    }
    question.exits.collect { status ->
        def (memory, time) = ['memory', 'time'].collect { now(it) }
        task.exitStatus = status
        if (!question.old) {
            def (gb, minutes) = [memory, time].collect { (it ?: '0').split()[0] as long }
            task.previousTrace = [memory: gb << 30, time: minutes * 60000]
        }
        def next = now('errorStrategy')
        next = next == 'retry' && task.attempt > now('maxRetries') ? 'terminate' : next
        task.attempt += 1
        [memory: memory, time: time, next: next]
    }
}
println JsonOutput.toJson(answers)
